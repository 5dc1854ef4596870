#include "pipeline/tile_reader.h"

#include "tfrecord/framing.h"
#include "tfrecord/index_cache.h"

namespace fastread {
namespace {

constexpr size_t kTileBytes = 16 * kKiB;
constexpr size_t kLocatedRows = 256;
constexpr size_t kMostPrefetch = 4 * kKiB;  // Past this, the checksum's own prefetching takes over.

}  // namespace

TileReader::TileReader(const Reader& reader, const Rows& rows, size_t begin, size_t end,
                       Workspace& space, size_t most_rows)
    : reader_(reader),
      rows_(rows),
      space_(space),
      most_rows_(std::min(most_rows, end - begin)),
      end_(end),
      features_(most_rows_ * reader.parser().feature_slots()),
      lists_(most_rows_ * reader.parser().list_slots()),
      tile_{begin,
            {},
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
  read_unmapped(std::span(located_).subspan(at_, tile_.size()));
  for (const RecordRef& record : tile_.records) check(record);
}

void TileReader::read_unmapped(std::span<RecordRef> records) {
  size_t bytes = 0;
  for (const RecordRef& record : records) bytes += record.data == nullptr ? record.size : 0;
  if (bytes == 0) return;
  if (!buffer_ || buffer_->size() < bytes)
    buffer_ = space_.pool.acquire(std::max(bytes, 2 * kTileBytes));
  uint8_t* at = buffer_->data();
  for (size_t i = 0; i < records.size(); ++i) {
    if (records[i].data != nullptr) continue;
    // Records that lie side by side take one read.
    const RecordRef first = records[i];
    size_t size = 0;
    for (size_t j = i; j < records.size() && records[j].file == first.file &&
                       records[j].offset == first.offset + size;
         ++j) {
      records[j].data = at + size;
      size += records[j].size;
    }
    space_.files[first.file].read(first.offset, {at, size});
    at += size;
  }
}

void TileReader::check(const RecordRef& record) const {
  const Bytes frame = record.frame();
  if (frame_size(frame, record.offset, UINT64_MAX) != record.size) {
    throw IndexCache().reject(space_.files[record.file]);
  }
  // A mapped file that is cut within a page reads as zeros from there, with no signal. That is
  // caught even when checksums are off.
  if (reader_.source().verify() || load<uint32_t>(frame.last(kFooterSize).data()) == 0) {
    verify_payload(frame);
  }
}

void TileReader::parse() {
  for (size_t row = 0; row < tile_.size(); ++row) {
    // The next tile is fetched from memory while this one keeps the core busy.
    if (const size_t ahead = at_ + tile_.size() + row; ahead < located_.size()) {
      const RecordRef& next = located_[ahead];
      const size_t size = next.data == nullptr ? 0 : std::min(next.size, kMostPrefetch);
      for (size_t at = 0; at < size; at += kCacheLine) __builtin_prefetch(next.data + at);
      if (size != 0) __builtin_prefetch(next.data + size - 1);
    }
    reader_.parser().parse(payload_of(tile_.records[row].frame()),
                           &features_[row * tile_.feature_stride],
                           &lists_[row * tile_.list_stride]);
  }
}

void TileReader::expect_whole() const {
  if (!Mapping::any_torn()) return;
  for (const RecordRef& record : tile_.records) space_.files[record.file].expect_mapping_whole();
}

}  // namespace fastread
