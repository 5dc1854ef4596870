#include "loader/read_ahead_feed.h"

#include <unistd.h>

#include "io/wait_meter.h"
#include "loader/read_queue.h"

namespace fastread {
namespace {

constexpr size_t kFirstThreads = 16;
constexpr size_t kMostThreads = 256;
constexpr size_t kRowsAheadForThread = 4;
constexpr size_t kLeastStepsAhead = 3;

constexpr size_t kProbedRows = 8;
// A probe tries no further row after this long.
constexpr std::chrono::microseconds kLongestProbe{200};
// The pause after a probe is this many times its length, so probing takes 0.5% of one core.
constexpr int64_t kProbePause = 200;

// Reading ahead stops once this many steps and rows in a row have not had to wait.
constexpr size_t kWarmSteps = 4;
constexpr size_t kWarmRows = 256;

// Each thread may have a file open.
size_t most_read_threads() {
  return std::clamp<size_t>(static_cast<size_t>(sysconf(_SC_OPEN_MAX)) / 4, 1, kMostThreads);
}

class ReadAheadFeed final : public Feed {
 public:
  ReadAheadFeed(std::unique_ptr<Feed> feed, const ReadAheadContext& context)
      : feed_(std::move(feed)), context_(context), queue_(context.reader, context.memory) {}

  StepRows next() override {
    if (queue_.steps() == 0) {
      StepRows step = feed_->next();
      if (!slow_ && step.rows && Clock::now() >= next_probe_) probe(*step.rows);
      if (slow_) add_threads(kFirstThreads);
      if (!slow_ || queue_.threads() == 0) return step;
      push(std::move(step));
    }
    Stopwatch watch;
    std::optional<ReadQueue::Done> done;
    while (!done) {
      look_ahead();
      done = queue_.pop();
      // The depth doubles, once for each round trip, for as long as the workers are starved.
      if (!done && context_.workers.idle() != 0) add_threads(2 * queue_.threads());
    }
    context_.stats.ns(Phase::kStorage).add(watch.lap());
    if (done->step.rows) note(done->step.rows->size(), done->waited);
    return std::move(done->step);
  }

  void cancel() override {
    feed_->cancel();
    queue_.cancel();
  }
  bool pauses_between_epochs() const override { return feed_->pauses_between_epochs(); }

 private:
  // Reads a few of the rows on this thread, to learn whether storage makes a reader wait.
  void probe(const Rows& rows) {
    const auto start = Clock::now();
    WaitMeter meter;
    const Reserve reserve = [&](size_t size) -> uint8_t* {
      slow_ |= meter.lap() != 0;
      if (slow_ || size > context_.memory.for_reads()) return nullptr;
      if (scratch_.size() < size) scratch_ = Memory(size);
      meter.lap();
      return scratch_.data();
    };
    const size_t count = std::min(kProbedRows, rows.size());
    for (size_t i = 0; i < count && !slow_ && Clock::now() - start < kLongestProbe; ++i) {
      for (size_t branch = 0; branch < context_.reader.branches().size(); ++branch) {
        RecordRef record;
        try {
          prefetch_rows(context_.reader, rows, branch, i * rows.size() / count, {&record, 1},
                        reserve);
        } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a worker reports it.
        }
      }
      slow_ |= meter.lap() != 0;
    }
    if (scratch_.size() > kMiB) scratch_ = {};
    warm_steps_ = warm_rows_ = 0;
    if (!slow_) next_probe_ = start + kProbePause * (Clock::now() - start);
  }

  void push(StepRows step) {
    empty_epochs_ = ended_epoch_ && !step.rows;
    ended_epoch_ = !step.rows;
    queue_.push(std::move(step));
  }

  void look_ahead() {
    while (slow_ && context_.may_look_ahead && !empty_epochs_ &&
           (queue_.steps() < kLeastStepsAhead ||
            queue_.rows() < kRowsAheadForThread * queue_.threads()))
      push(feed_->next());
  }

  // The user has not asked for these threads, so a limit on processes only lowers their number.
  void add_threads(size_t count) {
    try {
      queue_.grow(std::min(count, most_threads_));
    } catch (const std::runtime_error&) {
      most_threads_ = queue_.threads();
    }
  }

  void note(size_t rows, bool waited) {
    warm_steps_ = waited ? 0 : warm_steps_ + 1;
    warm_rows_ = waited ? 0 : warm_rows_ + rows;
    slow_ = waited || (slow_ && (warm_steps_ < kWarmSteps || warm_rows_ < kWarmRows));
  }

  std::unique_ptr<Feed> feed_;
  ReadAheadContext context_;
  ReadQueue queue_;
  size_t most_threads_ = most_read_threads();
  bool slow_ = false;  // Whether new steps go through the queue.
  Deadline next_probe_;
  Memory scratch_;
  size_t warm_steps_ = 0;
  size_t warm_rows_ = 0;
  bool ended_epoch_ = false;   // Whether the latest step in the queue is the end of an epoch.
  bool empty_epochs_ = false;  // Whether the two latest are, so that looking ahead would not end.
};

}  // namespace

std::unique_ptr<Feed> with_read_ahead(std::unique_ptr<Feed> feed, const ReadAheadContext& context) {
  return std::make_unique<ReadAheadFeed>(std::move(feed), context);
}

}  // namespace fastread
