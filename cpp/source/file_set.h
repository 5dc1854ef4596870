// The open files of a RecordSource.
#pragma once

#include <memory>
#include <vector>

#include "formats/record_file.h"
#include "io/io_tasks.h"

namespace fastread {

// The files, and how they are best read as a whole. Immutable.
class FileSet {
 public:
  // Files whose chunks hold large groups have random access only if all those chunks can be kept
  // unpacked in this much memory. Row order depends on it, so it never changes.
  static constexpr uint64_t kMostKeptBytes = 256 * kMiB;

  explicit FileSet(std::vector<std::unique_ptr<RecordFile>> files);

  size_t size() const { return files_.size(); }
  const RecordFile& operator[](size_t file) const { return *files_[file]; }
  std::span<const RecordFile* const> all() const { return files_; }

  // The sum of the files' RecordFile::stored_bytes().
  uint64_t stored_bytes() const { return stored_bytes_; }
  // Whether any record can be read at about the cost of that record. If not, a loader streams.
  bool has_random_access() const { return all_seekable_ && keeps_large_groups_; }
  // Whether a seekable file's chunks of several records stay in memory once they are unpacked.
  bool keeps_chunks(size_t file) const {
    return keeps_all_groups_ || (keeps_large_groups_ && has_large_groups(file));
  }
  bool has_large_groups(size_t file) const {
    const std::optional<ChunkSummary>& chunks = files_[file]->chunk_summary();
    return chunks && chunks->has_large_groups;
  }
  // Whether every file is chunked, and has had its footer looked for.
  bool all_summarized() const { return all_summarized_; }
  bool any_remote() const { return any_remote_; }
  // How many of the files may be streamed at once.
  size_t most_streams() const { return most_streams_; }
  // How many tasks may scan the files at once.
  IoDepth scan_depth() const;
  // Whether seekable files should be mapped, rather than read.
  bool should_map() const { return should_map_; }
  // Whether each file should have one reader at a time. See Storage::prefers_sequential_reads().
  bool prefers_sequential_reads() const { return prefers_sequential_reads_; }

  // Throws DataError if a file has changed since it was opened.
  void expect_unchanged(const Poll& poll) const;

 private:
  std::vector<std::unique_ptr<RecordFile>> owned_;
  std::vector<const RecordFile*> files_;
  uint64_t stored_bytes_ = 0;
  size_t most_streams_ = SIZE_MAX;
  bool all_seekable_ = true;
  bool keeps_large_groups_ = true;
  bool keeps_all_groups_ = true;
  bool all_summarized_ = true;
  bool any_remote_ = false;
  bool should_map_ = false;
  bool prefers_sequential_reads_ = false;
};

}  // namespace fastread
