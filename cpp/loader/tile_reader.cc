#include "loader/tile_reader.h"

#include <algorithm>

namespace fastread {
namespace {

constexpr size_t kLargeRecord = 32 * kKiB;
constexpr size_t kRowsLocatedAtOnce = 256;
constexpr size_t kMostPrefetch = 4 * kKiB;  // Past this, the checksum's own prefetching takes over.

// A tile takes no further row once it has this much. That fits the L1 cache, unless there are so
// many columns that calling each for so few rows would cost more than the misses.
size_t tile_bytes(const Reader& reader) {
  return std::max(reader.columns().size() * 256, 16 * kKiB);
}

void prefetch_record(const RecordRef& record) {
  const size_t size = record.data == nullptr ? 0 : std::min(record.size, kMostPrefetch);
  for (size_t at = 0; at < size; at += kCacheLine) __builtin_prefetch(record.data + at);
  if (size != 0) __builtin_prefetch(record.data + size - 1);
}

}  // namespace

TileReader::TileReader(const Reader& reader, const Rows& rows, size_t begin, size_t end,
                       BufferPool& pool, const Poll& poll)
    : reader_(reader),
      rows_(rows),
      poll_(poll),
      most_rows_(std::min(Tile::kMostRows, end - begin)),
      most_bytes_(tile_bytes(reader)),
      end_(end) {
  branches_.reserve(reader.branches().size());
  for (const Reader::Branch& branch : reader.branches()) {
    const size_t value_stride = branch.keys.values.size() + 1;
    const size_t sequence_stride = branch.keys.sequences.size() + 1;
    Branch& own = branches_.emplace_back(Branch{{},
                                                {},
                                                std::vector<Value>(most_rows_ * value_stride),
                                                std::vector<Value>(most_rows_ * sequence_stride),
                                                ReadBuffers(pool),
                                                {},
                                                {}});
    own.tile = {.first = begin,
                .rows = &rows,
                .stores = branch.stores.data(),
                .payloads = own.payloads.data(),
                .values = own.values.data(),
                .value_stride = value_stride,
                .sequences = own.sequences.data(),
                .sequence_stride = sequence_stride};
  }
}

bool TileReader::advance() {
  const size_t first = tile().first + tile().size();
  at_ += tile().size();
  const size_t located = branches_[0].located.size() - at_;
  if (located < 2 * most_rows_ && first + located < end_) locate_more(first);

  const size_t most = std::min(most_rows_, branches_[0].located.size() - at_);
  size_t count = 0;
  for (size_t bytes = 0; count < most && bytes < most_bytes_; ++count) {
    for (const Branch& own : branches_) bytes += own.located[at_ + count].size;
  }
  for (Branch& own : branches_) {
    own.tile.first = own.tile.out_row = first;
    own.tile.records = std::span(own.located).subspan(at_, count);
  }
  return count != 0;
}

void TileReader::locate_more(size_t first) {
  for (size_t branch = 0; branch < branches_.size(); ++branch) {
    std::vector<RecordRef>& located = branches_[branch].located;
    located.erase(located.begin(), located.begin() + static_cast<ptrdiff_t>(at_));
    const size_t known = located.size();
    located.resize(std::min(kRowsLocatedAtOnce, end_ - first));
    rows_.locate(branch, first + known, std::span(located).subspan(known));
    // This walks the page tables for many records at once, rather than for one at a time later.
    for (const RecordRef& record : std::span(located).subspan(known))
      __builtin_prefetch(record.data, 0, 2);
  }
  at_ = 0;
}

void TileReader::fetch(size_t branch) {
  Branch& own = branches_[branch];
  own.unverified = false;
  own.buffers.reuse();
  crcs_.clear();
  own.tile.for_each_store_run([&](size_t store, size_t row, size_t count) {
    own.tile.stores[store]->fetch(std::span(own.located).subspan(at_ + row, count),
                                  std::span(own.payloads).subspan(row, count), own.buffers, poll_);
  });
  own.unverified = true;
  if (own.tile.records.back().size < kLargeRecord) verify(branch);
}

void TileReader::parse(size_t branch) {
  Branch& own = branches_[branch];
  const Tile& tile = own.tile;
  for (const auto& [format, parser] : own.parsers) parser->release();
  tile.for_each_store_run([&](size_t store, size_t first, size_t count) {
    const RequiredKeys& required = *reader_.branches()[branch].required[store];
    ValueParser* parser = required.reads_keys() ? &parser_for(branch, store) : nullptr;
    for (size_t row = first; row < first + count; ++row) {
      // The next tile comes from memory while this one keeps the core busy.
      if (const size_t ahead = at_ + tile.size() + row; ahead < own.located.size())
        prefetch_record(own.located[ahead]);
      if (parser == nullptr) continue;
      const RowValues out{{&own.values[row * tile.value_stride], tile.value_stride},
                          {&own.sequences[row * tile.sequence_stride], tile.sequence_stride},
                          tile.records[row].number};
      parser->parse(own.payloads[row], out);
      required.note(out);
    }
  });
}

ValueParser& TileReader::parser_for(size_t branch, size_t store) {
  Branch& own = branches_[branch];
  const ValueFormat& wanted = own.tile.stores[store]->format();
  for (const auto& [format, parser] : own.parsers) {
    if (format == &wanted) return *parser;
  }
  return *own.parsers.emplace_back(&wanted, wanted.make_parser(reader_.branches()[branch].keys))
              .second;
}

void TileReader::verify(size_t branch) {
  const Tile& own = tile(branch);
  if (!std::exchange(branches_[branch].unverified, false)) return;
  own.for_each_store_run([&](size_t store, size_t row, size_t count) {
    own.stores[store]->verify(own.records.subspan(row, count), crcs_);
  });
}

void TileReader::expect_intact(size_t branch) const {
  const Tile& own = tile(branch);
  own.for_each_store_run([&](size_t store, size_t row, size_t count) {
    own.stores[store]->expect_intact(own.records.subspan(row, count));
  });
}

void TileReader::accept(size_t branch) const {
  const Tile& own = tile(branch);
  own.for_each_store_run([&](size_t store, size_t row, size_t count) {
    own.stores[store]->accept(own.records.subspan(row, count), {own.payloads + row, count});
  });
}

}  // namespace fastread
