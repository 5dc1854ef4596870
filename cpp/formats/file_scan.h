// Finding the records of one file, on several threads where its container allows.
#pragma once

#include "formats/file_index.h"
#include "io/io_tasks.h"

namespace fastread {

struct ScanOptions {
  // The size of all the files that are scanned together. The less there is, the more finely a file
  // on slow storage is divided.
  uint64_t total_bytes = 0;
  // For tests and fuzzers, so that small files are divided. If not 0, every segment has this size.
  uint64_t segment_bytes = 0;
  // Is told of each further stretch of bytes that has been scanned. They add up to the file's size.
  std::function<void(uint64_t)> on_progress;
  // Is given the index, and whether salvage has skipped damage.
  std::function<void(FileIndex, bool)> on_done;
};

// Scans the file in `task` and in parts that it adds, any of which may call the options' functions.
// The file must outlive them. Damaged framing throws DataError. A file that is salvaged or not
// seekable is read whole.
void scan_file(const RecordFile& file, IoTask& task, ScanOptions options);

}  // namespace fastread
