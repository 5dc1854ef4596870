#include "formats/chunk_table.h"

#include <algorithm>

namespace fastread {

void ChunkTable::Builder::add(const ChunkEntry& chunk) {
  if (chunk.records == 0) return;
  if (runs_.empty())
    first_offset_ = chunk.offset;
  else
    distances_.add(chunk.offset - last_offset_);
  if (runs_.empty() || runs_.back().records_each != chunk.records)
    runs_.push_back({records_, distances_.count(), chunk.records});
  last_offset_ = chunk.offset;
  records_ += chunk.records;
  unpacked_bytes_ += chunk.unpacked_bytes();
}

ChunkTable::ChunkTable(const RecordFile& file, Builder chunks, uint64_t end)
    : runs_(std::move(chunks.runs_)),
      records_(chunks.records_),
      unpacked_bytes_(chunks.unpacked_bytes_),
      mean_record_bytes_(unpacked_bytes_ / std::max<uint64_t>(records_, 1)) {
  if (records_ == 0) return;
  chunks.distances_.add(end - chunks.last_offset_);
  extents_ = FileIndex(file, chunks.first_offset_, chunks.distances_);
}

std::pair<const ChunkTable::Run&, uint64_t> ChunkTable::run_of(uint64_t record) const {
  const Run& run = *(std::ranges::upper_bound(runs_, record, {}, &Run::first_record) - 1);
  return {run, run.first_chunk + (record - run.first_record) / run.records_each};
}

ChunkPlace ChunkTable::chunk_of(uint64_t record) const {
  const auto [run, chunk] = run_of(record);
  // These blocks are in this process's own memory, where nothing can damage them.
  const Extent extent = extents_.unchecked_extent(chunk).value_or(Extent());
  return {extent.offset, extent.size,
          run.first_record + (chunk - run.first_chunk) * run.records_each, run.records_each};
}

}  // namespace fastread
