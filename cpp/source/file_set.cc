#include "source/file_set.h"

#include "base/machine.h"

namespace fastread {
namespace {

constexpr size_t kRemoteCounters = 16;
// Fewer files are checked on the calling thread, which is quicker than starting others.
constexpr size_t kLeastFilesCheckedInParallel = 64;

// Mapping saves a copy and a system call for each record. But data that does not fit in memory
// would be read again and again around each fault, and page tables take 1/512 of all that is
// mapped.
bool worth_mapping(uint64_t bytes, uint64_t records) {
  if (const std::optional<bool> forced = environment_flag("FASTREAD_MMAP")) return *forced;
  return bytes <= usable_memory() / 2 && bytes / 512 <= 24 * kMiB + 8 * records;
}

}  // namespace

FileSet::FileSet(std::vector<std::unique_ptr<RecordFile>> files) : owned_(std::move(files)) {
  uint64_t bytes = 0;
  uint64_t records = 0;
  uint64_t in_groups = 0;
  uint64_t in_large_groups = 0;
  for (const auto& file : owned_) {
    files_.push_back(file.get());
    stored_bytes_ += file->stored_bytes();
    any_remote_ |= file->storage().remote();
    most_streams_ = std::min(most_streams_, file->storage().most_streams());
    if (!file->seekable()) {
      all_seekable_ = false;
    } else {
      bytes += file->stored_bytes();
      records += file->likely_records();
    }
    if (const std::optional<ChunkSummary>& chunks = file->chunk_summary()) {
      const uint64_t grouped = std::min(chunks->grouped_bytes, kMostKeptBytes + 1);
      in_groups += grouped;
      in_large_groups += chunks->has_large_groups ? grouped : 0;
    } else {
      all_summarized_ = false;
    }
  }
  keeps_large_groups_ = in_large_groups <= kMostKeptBytes;
  // Keeping small groups only saves time, and each has an overhead, so they get less memory.
  keeps_all_groups_ = in_groups <= kMostKeptBytes / 4;
  should_map_ = worth_mapping(bytes, records);
  const auto plain = std::ranges::find_if(files_, &RecordFile::seekable);
  prefers_sequential_reads_ =
      plain != files_.end() && (*plain)->storage().prefers_sequential_reads();
}

IoDepth FileSet::scan_depth() const {
  const IoDepth local = local_io_depth();
  // A download or a salvager holds megabytes, so their number stays low whatever the latency.
  const size_t few = std::max(local.least, any_remote_ ? kRemoteCounters : 0);
  return any_remote_ || files_[0]->salvaged() ? IoDepth{few, few} : local;
}

void FileSet::expect_unchanged(const Poll& poll) const {
  // Over a network file system, each file takes a round trip.
  const IoDepth depth = size() < kLeastFilesCheckedInParallel ? IoDepth{} : local_io_depth();
  run_io_tasks(size(), depth, poll, [&](size_t file, IoTask&) {
    try {
      files_[file]->storage().expect_unchanged();
    } catch (const Fault& fault) {
      throw fault.at({files_[file]->name()});
    }
  });
}

}  // namespace fastread
