// From a row's number to its file and record.
#pragma once

#include <sys/types.h>

#include "base/lazy.h"
#include "formats/file_index.h"
#include "formats/record.h"
#include "source/file_cuts.h"
#include "source/file_set.h"

namespace fastread {

// Returns the last i with starts[i] <= row. `starts` rises from 0, and its last number is above
// `row`. The search has no branch, since shuffled rows would mispredict every one.
inline size_t find_range(std::span<const uint64_t> starts, uint64_t row) {
  size_t found = 0;
  for (size_t left = starts.size() - 1; left > 1; left -= left / 2)
    found += starts[found + left / 2] <= row ? left / 2 : 0;
  return found;
}

// The indexes of a FileSet's files, end to end. The FileSet and the FileCuts must outlive it.
// Thread-safe, and usable after a fork.
//
// If a lookup finds that the cache has been damaged under it, the files are indexed again. So a
// lookup can take as long as a scan, and throw what a scan throws.
class RowIndex {
 public:
  // `from_user` says that the counts came from counts=, and so have no offsets.
  RowIndex(const FileSet& files, const FileCuts& cuts, std::vector<FileIndex> indexes,
           bool from_user = false);

  const FileSet& files() const { return files_; }
  uint64_t rows() const { return first_rows_.back(); }
  // The number of each file's first row, and then the total.
  std::span<const uint64_t> first_rows() const { return first_rows_; }
  uint64_t records(size_t file) const { return indexes_[file].records(); }
  // Whether some files have records that are not rows.
  bool is_cut() const { return !cuts_.slices.empty(); }
  // The numbers, within the file, of the records that are rows.
  Span kept(size_t file) const {
    return {first_records_[file], first_records_[file] + first_rows_[file + 1] - first_rows_[file]};
  }
  // Turns slices that count each file's rows into slices that count its records.
  std::vector<FileSlice> in_records(std::vector<FileSlice> slices) const;
  uint64_t row_of(const RecordRef& record) const {
    return first_rows_[record.file] + record.number - first_records_[record.file];
  }
  uint64_t mean_record_bytes() const { return mean_record_bytes_; }
  // Null unless the file is chunked and seekable. Counts from the user have no chunks either.
  const ChunkTable* chunks(size_t file) const { return indexes_[file].chunks(); }
  // False for a file that is chunked or not seekable, and for counts from the user.
  bool has_offsets(size_t file) const { return indexes_[file].has_offsets(); }
  // Where a record starts. For records(file), where the last one ends. Needs has_offsets().
  uint64_t offset(size_t file, uint64_t record) const;

  // The error for a file that turns out to hold another number of records.
  DataError mismatch(size_t file) const;

  // Sets only the record's file and number.
  RecordRef find(uint64_t row) const;
  // For rows of seekable files. A record's `data` stays null if its file is not mapped. In a
  // chunked file it is always null, `offset` is that of the chunk, and `size` is the file's mean.
  void locate(std::span<const uint64_t> rows, std::span<RecordRef> out) const;

 private:
  void locate_in_chunks(std::span<const uint64_t> rows, std::span<RecordRef> out) const;
  Extent extent(size_t file, uint64_t record) const;
  const RowIndex& rebuilt() const;

  const FileSet& files_;
  const FileCuts& cuts_;
  std::vector<FileIndex> indexes_;
  std::vector<uint64_t> first_rows_;
  std::vector<uint64_t> first_records_;  // Of each file, the number of its first row's record.
  uint64_t mean_record_bytes_ = 0;
  bool from_user_;
  Lazy<RowIndex> rebuilt_;
  mutable std::atomic<pid_t> rebuilder_{0};  // The process in which a thread is making rebuilt_.
};

// The error for a file that does not hold the number of records that the plan gave.
DataError wrong_count(const RecordFile& file, uint64_t given, const FileCuts& cuts);

}  // namespace fastread
