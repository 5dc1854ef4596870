// Getting the indexes of a list of files, with each file scanned once among all processes.
#pragma once

#include <atomic>
#include <span>

#include "formats/file_index.h"
#include "io/io_tasks.h"

namespace fastread {

struct IndexOptions {
  IoDepth depth = {};
  // Whether to read all the blocks of a cached index at once, and scan again if any is damaged.
  bool check_cache = false;
  // For a progress bar. It rises by the size of all the files.
  std::atomic<uint64_t>* bytes_done = nullptr;
  // See ScanOptions::segment_bytes.
  uint64_t segment_bytes = 0;
};

// Takes each file's index from the cache, or else scans the file and caches the result. Processes
// that ask at the same time divide the files among them, and wait for each other's results.
//
// A chunked file's index comes from its footer. All the files must be in one container.
//
// Damaged framing throws DataError. A salvaged file's index is cached only if it had no damage.
std::vector<FileIndex> index_files(std::span<const RecordFile* const> files,
                                   const IndexOptions& options, const Poll& poll);

}  // namespace fastread
