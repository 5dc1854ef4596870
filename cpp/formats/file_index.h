// Where the records of one file are, in a few bytes a record. docs/formats.md gives the layout.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <vector>

#include "base/varint.h"
#include "formats/record_file.h"

namespace fastread {

class ChunkTable;

// The sizes of a run of records, which a scan collects. For one thread at a time.
class RecordSizes {
 public:
  void add(uint64_t size) {
    ++count_;
    least_ = std::min(least_, size);
    for (; size >= 0x80; size >>= 7) varints_.push_back(static_cast<uint8_t>(size | 0x80));
    varints_.push_back(static_cast<uint8_t>(size));
  }

  uint64_t count() const { return count_; }
  uint64_t least() const { return least_; }

  void for_each(const auto& visit) const {
    const uint8_t* const end = varints_.data() + varints_.size();
    uint64_t size = 0;
    for (const uint8_t* at = varints_.data(); at != end; visit(size))
      at = read_varint(at, end, size);
  }

 private:
  std::vector<uint8_t> varints_;
  uint64_t count_ = 0;
  uint64_t least_ = UINT64_MAX;
};

// What it takes to read an index's blocks.
struct IndexShape {
  static constexpr uint64_t kBlockRecords = 32;

  uint64_t records = 0;
  uint64_t least_size = 0;  // Of any record. 0 for an index that has only a count.
  uint32_t bits = 0;        // For each record.

  bool operator==(const IndexShape&) const = default;
  uint64_t block_bytes() const { return kBlockRecords / 8 * bits + 12; }
  uint64_t blocks() const { return least_size == 0 ? 0 : ceil_div(records, kBlockRecords); }
  uint64_t bytes() const { return blocks() * block_bytes(); }
  // Whether an index of `file` can have this shape.
  bool fits(const RecordFile& file) const;
};

// The place of one record in its file.
struct Extent {
  uint64_t offset = 0;
  uint64_t size = 0;
};

// A count of records and, for a seekable file, their places. Immutable, and cheap to copy.
//
// The blocks may be mapped from a cache file, which anyone can cut or overwrite at any moment. So
// each block has a checksum, and every lookup checks it.
class FileIndex {
 public:
  // An index that has only a count.
  explicit FileIndex(uint64_t records = 0) : shape_{.records = records} {}
  // The index of a seekable file of chunks. Only its count can be cached.
  explicit FileIndex(std::shared_ptr<const ChunkTable> chunks);
  // Indexes records that start at `first`, and then each of `sizes` further on. For a salvaged
  // file, `gaps` says where each damaged span starts. A record that comes before one ends there.
  FileIndex(const RecordFile& file, uint64_t first, const RecordSizes& sizes,
            std::vector<uint64_t> gaps = {});
  // `blocks` points to shape.bytes() bytes, and the shape must fit the file. With null `blocks`,
  // the index tells only its shape.
  FileIndex(const RecordFile& file, IndexShape shape, std::shared_ptr<const uint8_t> blocks);

  const IndexShape& shape() const { return shape_; }
  uint64_t records() const { return shape_.records; }
  bool has_offsets() const { return shape_.least_size != 0; }
  // Null unless the file is chunked and seekable. Such a file has no offsets.
  const ChunkTable* chunks() const { return chunks_.get(); }
  bool lacks_blocks() const { return !blocks_ && shape_.bytes() != 0; }
  Bytes blocks() const { return {blocks_.get(), shape_.bytes()}; }

  // Nothing if the record's block is damaged. An extent always lies within the file.
  std::optional<Extent> extent(uint64_t record) const;
  // Like extent(), for an index that is not mapped from a file, or whose checksums are known.
  std::optional<Extent> unchecked_extent(uint64_t record) const;
  // Starts to fetch what extent() will read.
  void prefetch(uint64_t record) const {
    const uint8_t* block = block_of(record);
    for (size_t at = 0; at < shape_.block_bytes(); at += kCacheLine) __builtin_prefetch(block + at);
    __builtin_prefetch(block + shape_.block_bytes() - 1);
  }
  // Whether every record has an extent. It reads all the blocks.
  bool is_sound() const;

 private:
  const uint8_t* block_of(uint64_t record) const {
    return blocks_.get() + record / IndexShape::kBlockRecords * shape_.block_bytes();
  }
  uint32_t block_checksum(uint64_t record) const;
  bool block_is_sound(uint64_t record) const;

  IndexShape shape_;
  std::shared_ptr<const uint8_t> blocks_;
  uint64_t file_bytes_ = 0;
  uint64_t salt_ = 0;  // Keeps a block of another index from passing for one of this.
  std::vector<uint64_t> gaps_;
  std::shared_ptr<const ChunkTable> chunks_;
};

}  // namespace fastread
