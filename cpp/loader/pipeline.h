// The threads that turn a feed into batches, in order.
#pragma once

#include <deque>
#include <optional>
#include <thread>

#include "loader/assembly.h"
#include "loader/bad_rows.h"
#include "loader/streamed_mix.h"

namespace fastread {

// What has been delivered and what was bad. The loaders behind one fastread.Loader share it: there
// is one for each source that it has had, and for each list of take(fn).
struct Tally {
  Stats stats;
  ErrorLog errors;
};

// What a loader shares with its pipelines, which may outlive it.
struct LoaderCore {
  std::shared_ptr<const Reader> reader;
  // Null, or a reader of the same sources and outputs, for a batch that a stage has failed on.
  std::shared_ptr<const Reader> fallback;
  LoaderOptions options;
  std::shared_ptr<Tally> tally = std::make_shared<Tally>();
  Stats& stats = tally->stats;
  ErrorLog& errors = tally->errors;
  Lazy<StreamedMix> streamed_mix = {};
};

// A feeder thread takes steps from the feed, and queues each batch twice: its parts for the
// workers, and the whole for the consumer. It prefetches a few batches, across the ends of epochs,
// and then every thread sleeps.
//
// Under remainder="carry" it takes a whole loop for one epoch, and its positions are the joined
// ones of order/carried_loop.h.
//
// A Loop or the IdlePipelines own it. Its methods are for one consumer at a time.
class Pipeline {
 public:
  using MakeFeed = std::function<std::unique_ptr<Feed>(Workers&, Slabs&, const MemoryBudget&)>;

  // The feed starts at `start`.
  Pipeline(std::shared_ptr<LoaderCore> core, Position start, const MakeFeed& make_feed);
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;
  ~Pipeline();

  // The next batch, or nothing once at the end of each epoch. A batch's error is thrown in its
  // place, and later batches still follow. If all a batch's rows were skipped, it comes with no
  // rows.
  std::optional<Batch> next(const Poll& poll);

  // Waits for the batch that next() will give after `skipped` others, and delivers nothing. Null if
  // an error, a batch with no rows or the start of `end_epoch` comes first, or if the memory allows
  // no more batches. With no batch skipped, it is also null if the end of any epoch comes first.
  Batch* peek(size_t skipped, uint64_t end_epoch, const Poll& poll);
  // Makes the batch that peek(0) gave again, with the fallback reader. True if that finds a bad row
  // that the first try did not.
  bool remake_front(const Poll& poll);

  // The checks that next() makes at the end of an epoch, for a caller who knows that its last batch
  // has come. Throws if too many rows were bad, or if a file has changed: one that was overwritten
  // in place can still have valid checksums.
  void check_epoch(const Poll& poll);
  // Moves past the end of the epoch, if that is already known to come next.
  void skip_epoch_end();

  // Where the batch that next() will give starts.
  Position position() const { return position_; }

 private:
  class Job;
  // What the consumer is queued. An item with neither a job nor an error is the end of an epoch.
  struct Item {
    std::shared_ptr<Job> job;
    std::exception_ptr error;
    bool fatal = false;         // No item follows.
    bool counted_ahead = true;  // Whether `ahead_` still includes it.
  };

  void feed_batches() noexcept;
  void launch(StepRows step);
  // Notes the size of a finished batch. Any thread may call it.
  void note_finished(uint64_t batch_bytes);
  // How many batches like this one may be ahead of the consumer. It sizes the pool to match.
  size_t most_ahead(const Assembly& batch, const Rows& rows);
  // Moves an item from the ring to `front_`. False if none comes in time.
  bool take_item(Deadline deadline);
  // Waits until `front_[number]` is there and finished. No item before it may be fatal.
  Item& await_item(size_t number, const Poll& poll);
  // Counts the bad rows of the batch that began at `start`, and checks any epoch that it ended.
  void count_carried(const Batch& batch, Position start, const Poll& poll);
  // Starts the clock of the consumer's wait, unless it is running.
  void begin_waiting();

  std::shared_ptr<LoaderCore> core_;
  MemoryBudget memory_;
  Slabs slabs_;
  std::shared_ptr<BufferPool> pool_ = BufferPool::bounded();
  AssemblyContext context_;
  Ring<Item> items_;
  Event finished_;                // Signalled when a job is done.
  Event room_;                    // Signalled when the feeder may have room to go on.
  std::atomic<size_t> ahead_{0};  // Batches that have been launched and not yet awaited.
  std::atomic<size_t> resume_at_{0};
  std::atomic<uint64_t> asked_for_{0};  // How many items the consumer has waited for.
  uint64_t popped_ = 0;
  // The outputs of the largest batch that has been finished, plus one. It is 0 until there is one.
  std::atomic<uint64_t> largest_batch_{0};
  // How many batches a stage has had at once, and how many the memory allows it.
  std::atomic<size_t> stage_depth_{0};
  std::atomic<size_t> most_stage_depth_{1};
  // For the feeder thread.
  std::pair<size_t, size_t> pool_limits_;
  bool launched_ = false;

  std::deque<Item> front_;  // Taken from the ring, and not yet delivered.
  Position position_;
  ErrorBudget budget_;
  Stopwatch watch_;
  bool asked_before_ = false;
  bool waiting_ = false;

  Workers workers_;
  std::unique_ptr<Feed> feed_;
  std::thread feeder_;
};

// Destroys a pipeline on another thread, and waits only briefly for threads that are stuck in a
// read.
struct EndPipeline {
  void operator()(Pipeline* pipeline) const noexcept;
};
using OwnedPipeline = std::unique_ptr<Pipeline, EndPipeline>;

}  // namespace fastread
