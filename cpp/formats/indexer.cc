#include "formats/indexer.h"

#include "base/hash.h"
#include "formats/chunk_table.h"
#include "formats/file_scan.h"
#include "formats/index_cache.h"
#include "formats/scan_locks.h"

namespace fastread {
namespace {

// A longer list of files gets a set entry.
constexpr size_t kMostFilesWithoutSet = 256;
// A process waits for others this many times: once for a holder, and once for whoever takes over
// from a holder that was killed. More would make processes take turns at a result that cannot be
// cached, such as an error.
constexpr int kClaimRounds = 2;

// One call of index_files().
class Indexer {
 public:
  Indexer(std::span<const RecordFile* const> files, const IndexOptions& options, const Poll& poll)
      : options_(options), locks_(cache_.folder()), poll_([this, &poll] {
          poll();
          locks_.heartbeat();
        }) {
    jobs_.reserve(files.size());
    for (const RecordFile* file : files) {
      jobs_.push_back({file});
      total_bytes_ += file->stored_bytes();
    }
  }

  std::vector<FileIndex> run() {
    if (jobs_.size() > kMostFilesWithoutSet && !cache_.folder().empty()) index_through_set();
    index_each(/*with_blocks=*/true);
    std::vector<FileIndex> indexes;
    indexes.reserve(jobs_.size());
    for (Job& job : jobs_) indexes.push_back(std::move(job.index).value_or(FileIndex()));
    return indexes;
  }

 private:
  // Where in the cache a file's index is.
  enum class Held : uint8_t { kUncached, kOwnEntry, kSet };

  // One file. Only one task at a time changes it.
  struct Job {
    const RecordFile* file;
    std::optional<uint64_t> known_key = {};
    std::optional<FileIndex> index = {};
    Held held = Held::kUncached;
    bool reported = false;  // Whether its bytes count as done.

    uint64_t key() {
      if (!known_key) known_key = IndexCache::key_of(*file);
      return *known_key;
    }
  };

  void add_progress(uint64_t bytes) const {
    if (options_.bytes_done != nullptr) *options_.bytes_done += bytes;
  }

  void report(Job& job) const {
    if (!std::exchange(job.reported, true)) add_progress(job.file->stored_bytes());
  }

  // Gives the job an index from the cache, if that has a usable one.
  bool accept(Job& job, std::optional<FileIndex> cached, Held held) const {
    if (!cached || (options_.check_cache && !cached->is_sound())) return false;
    job.index = std::move(cached);
    job.held = held;
    report(job);
    return true;
  }

  bool load(Job& job, bool with_blocks) const {
    const bool read_blocks = with_blocks || options_.check_cache;
    return accept(job, cache_.load(job.key(), *job.file, read_blocks), Held::kOwnEntry);
  }

  // Loading what was just saved swaps this process's copy for the one that all processes share.
  void save(Job& job, FileIndex index, bool with_blocks) const {
    if (cache_.save(job.key(), *job.file, index) && load(job, with_blocks)) return;
    job.index = std::move(index);
    report(job);
  }

  // Leaves the job without an index if another process is scanning the file.
  void index_one(Job& job, bool with_blocks, bool must_claim, IoTask& task) {
    if (load(job, with_blocks)) return;
    ScanLocks::Claim claim;
    if (must_claim && cache_.can_hold(*job.file)) {
      claim = locks_.try_claim(job.key());
      if (!claim || load(job, with_blocks)) return;
    }
    if (std::optional<FileIndex> old = cache_.load_version_1(job.key(), *job.file))
      return save(job, std::move(*old), with_blocks);
    scan_file(*job.file, task,
              {.total_bytes = total_bytes_,
               .segment_bytes = options_.segment_bytes,
               .on_progress =
                   [this, again = std::exchange(job.reported, true)](uint64_t bytes) {
                     if (!again) add_progress(bytes);
                   },
               .on_done =
                   [this, &job, with_blocks, claim](FileIndex index, bool met_damage) {
                     if (met_damage)
                       job.index = std::move(index);
                     else
                       save(job, std::move(index), with_blocks);
                   }});
  }

  // Gives every job an index. Without `with_blocks`, one that is in the cache may lack its blocks.
  void index_each(bool with_blocks) {
    std::vector<Job*> left;
    for (Job& job : jobs_) {
      if (job.index && with_blocks && job.index->lacks_blocks()) job.index.reset();
      if (!job.index) left.push_back(&job);
    }
    for (int round = 0; !left.empty(); ++round) {
      run_io_tasks(left.size(), options_.depth, poll_, [&](size_t i, IoTask& task) {
        index_one(*left[i], with_blocks, round < kClaimRounds, task);
      });
      std::erase_if(left, [](const Job* job) { return job->index.has_value(); });
      for (Job* job : left) {
        locks_.wait_for(job->key(), poll_);
        report(*job);
      }
    }
  }

  bool set_is_complete() const {
    return std::ranges::count(jobs_, Held::kOwnEntry, &Job::held) == 0;
  }

  void take_from_set(uint64_t set_key) {
    const IndexEntry set = cache_.load_set(set_key);
    for (Job& job : jobs_) {
      accept(job, set.find(job.key(), *job.file), Held::kSet);
      poll_();
    }
  }

  void write_set(uint64_t set_key) {
    std::vector<IndexToWrite> indexes;
    std::vector<const Job*> sources;
    for (Job& job : jobs_) {
      if (!job.index || job.held == Held::kUncached) continue;
      const IndexShape shape = job.index->shape();
      indexes.push_back({job.key(), job.file, shape});
      sources.push_back(&job);
    }
    const auto blocks_of = [&](size_t i) {
      if (sources[i]->held == Held::kSet) return sources[i]->index;
      return cache_.load(indexes[i].key, *indexes[i].file, /*with_blocks=*/true);
    };
    cache_.save_set(set_key, indexes, blocks_of, options_.depth, poll_);
  }

  void index_through_set() {
    run_io_tasks(jobs_.size(), options_.depth, poll_, [&](size_t i, IoTask&) { jobs_[i].key(); });
    // A sum, so that the same files in another order have the same set.
    uint64_t set_key = hash_text(jobs_[0].file->container().index_suffix());
    for (Job& job : jobs_) set_key += mix(job.key());

    take_from_set(set_key);
    index_each(/*with_blocks=*/false);
    if (set_is_complete()) return;
    for (int round = 0; round < kClaimRounds; ++round) {
      const ScanLocks::Claim claim = locks_.try_claim(set_key);
      if (!claim) locks_.wait_for(set_key, poll_);
      take_from_set(set_key);
      if (set_is_complete()) return;
      if (!claim) continue;
      write_set(set_key);
      take_from_set(set_key);
      return;
    }
  }

  const IndexOptions& options_;
  const IndexCache cache_;
  ScanLocks locks_;
  const Poll poll_;
  std::vector<Job> jobs_;
  uint64_t total_bytes_ = 0;
};

bool has_trusted_footer(const RecordFile& file) { return file.chunk_summary() && !file.salvaged(); }

FileIndex index_from_footer(const RecordFile& file, const ChunkSummary& summary, const Poll& poll) {
  if (summary.footer_fault) throw summary.footer_fault->at({file.name()});
  try {
    if (!file.seekable()) return FileIndex(summary.records);
    ChunkTable::Builder chunks;
    file.chunked()->list_chunks(file, poll, [&](const ChunkEntry& chunk) { chunks.add(chunk); });
    return FileIndex(std::make_shared<ChunkTable>(file, std::move(chunks), summary.footer_offset));
  } catch (const Fault& fault) {
    throw fault.at({file.name()});
  }
}

// Only a file that is salvaged, or whose footer cannot be fetched, is scanned. The cache then holds
// its count, which also says that it has no damage.
std::vector<FileIndex> index_chunked_files(std::span<const RecordFile* const> files,
                                           const IndexOptions& options, const Poll& poll) {
  std::vector<const RecordFile*> doubted;
  for (const RecordFile* file : files) {
    if (!has_trusted_footer(*file)) doubted.push_back(file);
  }
  std::vector<FileIndex> scanned = Indexer(doubted, options, poll).run();
  std::vector<FileIndex> indexes(files.size());
  for (size_t i = 0, next = 0; i < files.size(); ++i) {
    if (!has_trusted_footer(*files[i])) indexes[i] = std::move(scanned[next++]);
  }
  run_io_tasks(files.size(), options.depth, poll, [&](size_t i, IoTask& task) {
    const RecordFile& file = *files[i];
    const std::optional<ChunkSummary>& summary = file.chunk_summary();
    const bool lacks_table = file.seekable() && indexes[i].chunks() == nullptr;
    if (summary && (has_trusted_footer(file) || lacks_table))
      indexes[i] = index_from_footer(file, *summary, task.poll());
    if (has_trusted_footer(file) && options.bytes_done != nullptr)
      *options.bytes_done += file.stored_bytes();
  });
  return indexes;
}

}  // namespace

std::vector<FileIndex> index_files(std::span<const RecordFile* const> files,
                                   const IndexOptions& options, const Poll& poll) {
  if (!files.empty() && files[0]->chunked() != nullptr)
    return index_chunked_files(files, options, poll);
  return Indexer(files, options, poll).run();
}

}  // namespace fastread
