// Counting the rows that on_error has skipped or replaced.
#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <unordered_set>

#include "loader/batch.h"
#include "loader/options.h"
#include "order/carried_loop.h"

namespace fastread {

struct RowCounts {
  uint64_t rows = 0;
  uint64_t bad = 0;
  uint64_t distinct_bad = 0;
};

// A loader's bad rows, over its whole life. A Tally owns it. Thread-safe.
class ErrorLog {
 public:
  void add(const DataError& error, OnError policy);
  // Keeps every error from now on, rather than the latest 100.
  void keep_all() { keeps_all_ = true; }

  uint64_t total() const { return total_.load(); }
  std::vector<DataError> latest();
  // Returns the warnings that no earlier call has returned.
  std::vector<std::string> take_warnings();

  // Adds rows to the counts that all the loader's pipelines share, and returns those. They cover
  // the time since one of them last ended an epoch. Distinct rows are counted up to one past
  // `most_distinct`.
  RowCounts add_to_shared_counts(uint64_t rows, std::span<const DataError> bad,
                                 uint64_t most_distinct);
  void clear_shared_counts();

 private:
  std::mutex mutex_;
  std::atomic<uint64_t> total_{0};
  std::atomic<bool> keeps_all_{false};
  std::deque<DataError> latest_;
  std::vector<std::string> warnings_;
  RowCounts shared_counts_;
  std::unordered_set<uint64_t> bad_places_;  // As hashes.
};

// Enforces max_errors on one pipeline's batches, by throwing DataError past the limit. A pipeline
// that stops within an epoch leaves its rows in the log's shared counts, so that many short loops
// add up. For one thread at a time.
class ErrorBudget {
 public:
  // `whole_epoch` says whether the first batch to be counted starts its epoch.
  ErrorBudget(const LoaderOptions& options, ErrorLog& log, bool whole_epoch)
      : options_(options), log_(log), whole_epoch_(whole_epoch) {}

  // Batches must come in order.
  void count(const Batch& batch);
  // For remainder="carry": counts each row in its own epoch. `start` is the batch's joined
  // position.
  void count_carried(const Batch& batch, const CarriedLoop& loop, Position start);
  // Checks the epoch as a whole, and then calls start_epoch().
  void end_epoch();
  void start_epoch();

 private:
  void count_rows(uint64_t rows, std::span<const DataError> bad);
  bool share_exceeded(RowCounts counts) const;
  bool over_limit(RowCounts counts) const;

  const LoaderOptions& options_;
  ErrorLog& log_;
  bool whole_epoch_;
  std::optional<uint64_t> carried_epoch_;  // Of the row that count_carried() saw last.
  RowCounts counts_;
  std::optional<DataError> latest_;
};

}  // namespace fastread
