#include "pipeline/tile_reader.h"

#include <algorithm>

namespace fastread {
namespace {

constexpr size_t kTileBytes = 16 * kKiB;
constexpr size_t kLocatedRows = 256;
constexpr size_t kMostPrefetch = 4 * kKiB;  // Past this, the checksum's own prefetching takes over.

}  // namespace

TileReader::TileReader(const Reader& reader, const Rows& rows, size_t begin, size_t end,
                       Workspace& space)
    : reader_(reader),
      rows_(rows),
      space_(space),
      most_rows_(std::min(kTileRows, end - begin)),
      end_(end),
      features_(most_rows_ * reader.parser().feature_slots()),
      lists_(most_rows_ * reader.parser().list_slots()),
      buffer_(space.pool),
      tile_{begin,
            &rows,
            {},
            contents_.data(),
            features_.data(),
            reader.parser().feature_slots(),
            lists_.data(),
            reader.parser().list_slots()} {}

bool TileReader::advance() {
  tile_.first += tile_.size();
  at_ += tile_.size();
  const size_t known = located_.size() - at_;
  if (known < 2 * most_rows_ && tile_.first + known < end_) {
    located_.erase(located_.begin(), located_.begin() + static_cast<ptrdiff_t>(at_));
    at_ = 0;
    located_.resize(std::min(kLocatedRows, end_ - tile_.first));
    rows_.locate(tile_.first + known, std::span(located_).subspan(known));
  }
  size_t count = 0;
  for (size_t bytes = 0;
       count < most_rows_ && at_ + count < located_.size() && bytes < kTileBytes;) {
    bytes += located_[at_ + count++].size;
  }
  tile_.records = std::span(located_).subspan(at_, count);
  return count != 0;
}

void TileReader::fetch() {
  space_.source.fetch(std::span(located_).subspan(at_, tile_.size()), contents_.data(), buffer_,
                      space_.poll);
}

void TileReader::parse() {
  if (!space_.source.holds_examples()) {
    for (size_t row = 0; row < tile_.size(); ++row) {
      std::fill_n(&features_[row * tile_.feature_stride], tile_.feature_stride,
                  Feature(Kind::kBytes, Feature::Form::kRun, contents_[row]));
    }
    return;
  }
  for (size_t row = 0; row < tile_.size(); ++row) {
    // The next tile is fetched from memory while this one keeps the core busy.
    if (const size_t ahead = at_ + tile_.size() + row; ahead < located_.size()) {
      const RecordRef& next = located_[ahead];
      const size_t size = next.data == nullptr ? 0 : std::min(next.size, kMostPrefetch);
      for (size_t at = 0; at < size; at += kCacheLine) __builtin_prefetch(next.data + at);
      if (size != 0) __builtin_prefetch(next.data + size - 1);
    }
    reader_.parser().parse(contents_[row], &features_[row * tile_.feature_stride],
                           &lists_[row * tile_.list_stride]);
  }
}

}  // namespace fastread
