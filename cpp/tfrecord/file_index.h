// Where the records of TFRecord files are.
#pragma once

#include <atomic>
#include <span>
#include <vector>

#include "base/parallel.h"
#include "tfrecord/record_file.h"

namespace fastread {

struct FileIndex {
  uint64_t records = 0;
  // Where each frame starts, then the file's size. Empty unless it is seekable.
  std::vector<uint64_t> offsets;
};

inline constexpr uint64_t kScanSegmentBytes = 32 * kMiB;

// Takes each file's index from the cache, or else scans its headers and caches the result. Plain
// files are scanned in segments, so one large file uses every thread too. Damaged framing throws
// DataError. `bytes_done` rises to the size of all the files.
std::vector<FileIndex> index_files(std::span<const RecordFile* const> files, size_t threads,
                                   const Poll& poll, uint64_t segment_bytes = kScanSegmentBytes,
                                   std::atomic<uint64_t>* bytes_done = nullptr);

}  // namespace fastread
