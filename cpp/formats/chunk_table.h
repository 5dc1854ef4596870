// Where the chunks of one file are, in about two bytes a chunk.
#pragma once

#include <vector>

#include "formats/chunked_container.h"
#include "formats/file_index.h"

namespace fastread {

// The index of a seekable file of chunks. A FileIndex owns it. Immutable.
class ChunkTable {
  // Chunks that follow each other and have the same number of records.
  struct Run {
    uint64_t first_record;
    uint64_t first_chunk;
    uint64_t records_each;
  };

 public:
  // Collects a file's chunks, in rising order. For one thread.
  class Builder {
   public:
    // A chunk with no records is left out.
    void add(const ChunkEntry& chunk);

   private:
    friend ChunkTable;

    RecordSizes distances_;  // From each chunk to the next.
    std::vector<Run> runs_;
    uint64_t first_offset_ = 0;
    uint64_t last_offset_ = 0;
    uint64_t records_ = 0;
    uint64_t unpacked_bytes_ = 0;
  };

  // The last chunk ends at `end`, or before.
  ChunkTable(const RecordFile& file, Builder chunks, uint64_t end);

  uint64_t records() const { return records_; }
  uint64_t unpacked_bytes() const { return unpacked_bytes_; }
  uint64_t mean_record_bytes() const { return mean_record_bytes_; }

  ChunkPlace chunk_of(uint64_t record) const;
  // Starts to fetch what chunk_of() will read.
  void prefetch(uint64_t record) const { extents_.prefetch(run_of(record).second); }

 private:
  // The record's run, and the number of its chunk in the file.
  std::pair<const Run&, uint64_t> run_of(uint64_t record) const;

  FileIndex extents_;  // Has an entry for each chunk.
  std::vector<Run> runs_;
  uint64_t records_;
  uint64_t unpacked_bytes_;
  uint64_t mean_record_bytes_;
};

}  // namespace fastread
