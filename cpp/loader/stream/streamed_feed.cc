// Feeding batches from files that are read from start to end: interleave, shuffle buffer, batch.
#include "loader/stream/shuffled_records.h"

namespace fastread {
namespace {

class StreamedFeed final : public Feed {
 public:
  StreamedFeed(StreamInput input, const MemoryBudget& memory, Workers& workers, Slabs& slabs,
               Position start)
      : input_(std::move(input)),
        threads_(workers, LaneQueue::io_threads(LaneQueue::most_lanes(input_, order_), options_),
                 input_.files.any_remote()),
        lanes_{input_,
               order_,
               slabs,
               {input_, memory, LaneQueue::usual_lanes(input_, order_)},
               threads_},
        records_(lanes_, start.epoch),
        position_(start),
        must_resume_(start.row != 0),
        in_resumed_epoch_(must_resume_) {}

  StreamedFeed(const StreamedFeed&) = delete;
  StreamedFeed& operator=(const StreamedFeed&) = delete;
  ~StreamedFeed() override {
    lanes_.cancelled = true;
    threads_.stop();
  }

  StepRows next() override {
    Stopwatch watch;
    if (position_.row == 0) in_resumed_epoch_ = false;
    if (std::exchange(must_resume_, false)) resume();
    StepRows step = next_step();
    threads_.wake();
    const uint64_t elapsed = watch.lap();
    const uint64_t slept = std::min(elapsed, std::exchange(lanes_.slept_ns, 0));
    input_.stats.ns(options_.shuffle ? Phase::kShuffle : Phase::kRead).add(elapsed - slept);
    if (!step.rows) {
      position_ = {position_.epoch + 1, 0};
      records_.begin_next_epoch();
    }
    return step;
  }

  void cancel() override { lanes_.cancel(); }

  // A job that resumes its last epoch then reads no file that has given all its rows.
  bool pauses_between_epochs() const override { return in_resumed_epoch_; }

 private:
  // Moves `position_` to the start of a step, and has the records begin there.
  void resume() {
    const Batching& batching = options_.batching;
    records_.start_at(batching.world == 1
                          ? position_.row
                          : own_rows_before(batching, input_.index->rows(), position_.row));
  }

  StepRows next_step() {
    const Batching& batching = options_.batching;
    // With one rank the rows need not be counted: the last step just comes out short.
    Span all{position_.row, position_.row + batching.batch_size};
    Span own = all;
    if (batching.world > 1) {
      const Schedule rest(batching, input_.index->rows(), position_.row);
      all = rest.step(0);
      own = rest.share_of(all);
    }

    // Even with no step left, one draw is tried, which takes the lanes to the end of their files.
    drawn_.reserve(last_batch_rows_);
    records_.draw(drawn_, std::max<uint64_t>(own.size(), 1));
    records_.fill_next_round(/*into_next_epoch=*/!in_resumed_epoch_);
    const size_t rows = drawn_.size();
    auto batch = std::make_unique<OwnedRows>(
        std::exchange(drawn_, {}), key_for(options_.seed, position_.epoch, Draw::kRow), own.begin);
    if (rows < std::max<uint64_t>(batching.drop_remainder ? own.size() : 0, 1)) {
      if (position_.row == 0 && rows != 0) throw_all_dropped(batching, rows);
      return {};
    }
    last_batch_rows_ = rows;
    position_.row = batching.world > 1 ? all.end : position_.row + rows;
    return {std::move(batch), position_.row};
  }

  const StreamInput input_;
  const LoaderOptions& options_ = input_.options;
  const StreamOrder order_{input_};
  LaneThreads threads_;
  LaneContext lanes_;
  ShuffledRecords records_;
  Position position_;
  std::vector<OwnedRecord> drawn_;  // For the coming batch. It keeps its rows if a file is damaged.
  size_t last_batch_rows_ = 0;

  bool must_resume_;
  std::atomic<bool> in_resumed_epoch_;
};

}  // namespace

std::unique_ptr<Feed> streamed_feed(const StreamInput& input, const MemoryBudget& memory,
                                    Workers& workers, Slabs& slabs, Position start) {
  return std::make_unique<StreamedFeed>(input, memory, workers, slabs, start);
}

}  // namespace fastread
