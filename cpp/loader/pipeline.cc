#include "loader/pipeline.h"

#include <algorithm>

#include "base/background_task.h"

namespace fastread {
namespace {

// Small batches are read further ahead, so that threads wake once for many of them.
constexpr uint64_t kLeastBytesAhead = 4 * kMiB;
constexpr size_t kMostSmallBatchesAhead = 64;
constexpr size_t kSpareBytes = 8 * kMiB;

size_t batches_ahead(const Assembly& batch, size_t threads) {
  const size_t to_keep_busy = ceil_div(2 * threads, batch.parts()) + 2;
  const size_t to_fill = kLeastBytesAhead / std::max<uint64_t>(batch.weight(), 1);
  return std::max(to_keep_busy, std::min(to_fill, kMostSmallBatchesAhead));
}

// Rows to hold until the consumer comes. Records that were read ahead must not wait for that.
std::shared_ptr<const Rows> lasting(const std::shared_ptr<const Rows>& rows) {
  std::shared_ptr<const Rows> base = rows->without_read_ahead();
  return base ? base : rows;
}

}  // namespace

// One batch, as work for the workers.
class Pipeline::Job final : public Work, public std::enable_shared_from_this<Job> {
 public:
  Job(Pipeline& owner, std::shared_ptr<const Rows> rows, uint64_t end)
      : end_position(end),
        kept_rows(owner.core_->fallback ? lasting(rows) : nullptr),
        assembly(owner.context_, std::move(rows)),
        owner_(owner) {}

  void run(size_t part) noexcept override {
    if (!(part == kHelpWithStage ? assembly.help() : assembly.run(part, recruit_))) return;
    owner_.finished_.notify_one();
    assembly.release_inputs();
    owner_.note_finished(assembly.output_bytes());
  }

  const uint64_t end_position;
  const std::shared_ptr<const Rows> kept_rows;  // For remake_front().
  Assembly assembly;

 private:
  static constexpr size_t kHelpWithStage = SIZE_MAX;  // Stands for a part's number.

  Pipeline& owner_;
  // Helpers queue behind the parts of later batches, so only workers with nothing else to do help.
  const Assembly::Recruit recruit_ = [this](size_t helpers) {
    owner_.workers_.offer(shared_from_this(), kHelpWithStage, helpers);
  };
};

Pipeline::Pipeline(std::shared_ptr<LoaderCore> core, Position start, const MakeFeed& make_feed)
    : core_(std::move(core)),
      memory_(core_->options.memory),
      slabs_(core_->options.threads),
      context_{*core_->reader, *pool_, core_->stats, assembly_options(core_->options),
               [this] {
                 if (items_.closed()) throw Cancelled();
               }},
      items_(2 * (context_.options.threads + kMostSmallBatchesAhead)),
      position_(start),
      budget_(core_->options, core_->errors, start.row == 0),
      workers_(context_.options.threads),
      feed_(make_feed(workers_, slabs_, memory_)) {
  pool_->keep(kSpareBytes);
  feeder_ = start_thread([this] { feed_batches(); });
}

Pipeline::~Pipeline() {
  items_.close();
  workers_.close();
  feed_->cancel();
  room_.notify_all();
  feeder_.join();
  workers_.stop();
  pool_->keep(0);
}

void EndPipeline::operator()(Pipeline* pipeline) const noexcept {
  const auto end = [pipeline](const Poll& /*poll*/) { std::default_delete<Pipeline>()(pipeline); };
  try {
    const BackgroundTask task(end);
  } catch (const std::exception&) {
    end(never_interrupt);
  }
}

void Pipeline::feed_batches() noexcept {
  name_this_thread("fastread-feed");
  for (uint64_t pushed = 1; !items_.closed(); ++pushed) {
    try {
      StepRows step = feed_->next();
      if (step.rows) {
        launch(std::move(step));
      } else {
        items_.push({});
        if (feed_->pauses_between_epochs()) {
          room_.wait([&] { return asked_for_ > pushed || items_.closed(); });
        }
      }
    } catch (const DataError&) {
      items_.push({nullptr, std::current_exception()});
    } catch (...) {
      items_.push({nullptr, std::current_exception(), true});
      return;
    }
  }
}

void Pipeline::note_finished(uint64_t batch_bytes) {
  uint64_t old = largest_batch_;
  while (old <= batch_bytes && !largest_batch_.compare_exchange_weak(old, batch_bytes + 1)) {
  }
  if (old == 0) room_.notify_one();
}

size_t Pipeline::most_ahead(const Assembly& batch, const Rows& rows) {
  // Values whose size is not known beforehand are held twice, until their parts have been joined.
  const uint64_t known =
      std::max(rows.size(), context_.options.pad_to) * context_.reader.row_bytes();
  const uint64_t outputs = std::max<uint64_t>(known, largest_batch_);
  const uint64_t bytes = outputs + (outputs - known) + rows.owned_bytes();
  // A stage holds each of its batches, and a result that is taken to be as large.
  const size_t staged = 2 * stage_depth_;
  const size_t wanted = batches_ahead(batch, context_.options.threads);
  const size_t room = memory_.batches_that_fit(bytes, wanted + staged);
  most_stage_depth_ = std::max<size_t>(1, (room - 1) / 2);

  const std::pair limits(kSpareBytes + (wanted + 2) * outputs,
                         kSpareBytes + memory_.for_batches() + outputs);
  if (limits.first > pool_limits_.first || limits.second > pool_limits_.second) {
    pool_limits_ = {std::max(limits.first, pool_limits_.first), limits.second};
    pool_->keep(pool_limits_.first, pool_limits_.second);
  }
  return std::clamp<size_t>(room - std::min(room, staged), 1, wanted);
}

void Pipeline::launch(StepRows step) {
  // Only a finished batch tells how much memory each will take.
  if (launched_) room_.wait([&] { return largest_batch_ != 0 || items_.closed(); });
  const Rows& rows = *step.rows;
  const auto job = std::make_shared<Job>(*this, std::move(step.rows), step.end);
  const size_t parts = job->assembly.parts();
  const size_t most = most_ahead(job->assembly, rows);
  if (ahead_ >= most) {
    // Sleeping until a quarter has been taken lets one wake-up launch several batches.
    resume_at_ = most - std::max<size_t>(1, most / 4);
    room_.wait([&] { return ahead_ <= resume_at_ || items_.closed(); });
  }
  context_.stats.batches_ahead.raise_to(++ahead_);
  items_.push({job, nullptr});
  workers_.queue(job, parts);
  launched_ = true;
  workers_.wake();
}

bool Pipeline::take_item(Deadline deadline) {
  front_.emplace_back();  // Before the pop, so that running out of memory loses no item.
  std::optional<Item> item = items_.pop(deadline);
  if (!item) {
    front_.pop_back();
    return false;
  }
  ++popped_;
  front_.back() = std::move(*item);
  return true;
}

Pipeline::Item& Pipeline::await_item(size_t number, const Poll& poll) {
  for (;; poll()) {
    const Deadline deadline = Clock::now() + kPollInterval;
    if (front_.size() == number) {
      if (feed_->pauses_between_epochs()) {
        asked_for_ = popped_ + 1;
        room_.notify_one();
      }
      if (!take_item(deadline)) continue;
    }
    Item& item = front_[number];
    if (!item.job) return item;
    if (!finished_.wait([&] { return item.job->assembly.done(); }, deadline)) continue;
    if (std::exchange(item.counted_ahead, false)) {
      const size_t ahead = --ahead_;
      if (ahead <= resume_at_) room_.notify_one();
    }
    return item;
  }
}

void Pipeline::begin_waiting() {
  if (std::exchange(waiting_, true)) return;
  const uint64_t away_ns = watch_.lap();
  if (std::exchange(asked_before_, true)) context_.stats.consumer_ns.add(away_ns);
  if (position_.row == 0) context_.stats.take_snapshot(/*starts_epoch=*/true);
}

Batch* Pipeline::peek(size_t skipped, uint64_t end_epoch, const Poll& poll) {
  if (skipped >= most_stage_depth_) return nullptr;
  if (skipped >= stage_depth_) stage_depth_ = skipped + 1;
  begin_waiting();
  Position at = position_;
  bool may_cross_epoch = skipped != 0;  // Never twice in a row, or empty epochs would have no end.
  for (size_t number = 0;; ++number) {
    const Item& item = await_item(number, poll);
    if (item.error) return nullptr;
    if (!item.job) {
      at = after_end(core_->options.batching, at);
      if (!std::exchange(may_cross_epoch, false) || at.epoch == end_epoch) return nullptr;
      continue;
    }
    Batch* batch = item.job->assembly.peek();
    if (batch == nullptr || batch->empty()) return nullptr;
    if (skipped-- == 0) return batch;
    may_cross_epoch = true;
  }
}

bool Pipeline::remake_front(const Poll& poll) {
  Item& item = front_.front();
  Batch& batch = *item.job->assembly.peek();
  const size_t known = batch.bad_rows.size();
  try {
    batch =
        assemble_now(*core_->fallback, item.job->kept_rows, core_->stats, context_.options, poll);
  } catch (const DataError&) {
    item.error = std::current_exception();
  }
  return item.error || batch.bad_rows.size() > known;
}

std::optional<Batch> Pipeline::next(const Poll& poll) {
  Stats& stats = context_.stats;
  begin_waiting();
  const Item item = await_item(0, poll);
  if (!item.fatal) front_.pop_front();
  stats.wait_ns.add(watch_.lap());
  waiting_ = false;

  if (item.error) std::rethrow_exception(item.error);
  if (!item.job) {
    position_ = after_end(core_->options.batching, position_);
    check_epoch(poll);
    return std::nullopt;
  }
  const Position start = position_;
  position_.row = item.job->end_position;
  Batch batch = item.job->assembly.take();
  if (core_->options.batching.carries()) {
    count_carried(batch, start, poll);
  } else {
    budget_.count(batch);
  }
  stats.count(batch);
  return batch;
}

void Pipeline::count_carried(const Batch& batch, Position start, const Poll& poll) {
  const CarriedLoop loop(core_->options.batching, context_.reader.epoch_rows(poll));
  budget_.count_carried(batch, loop, start);
  if (loop.end_in_epoch(start).epoch != loop.end_in_epoch(position_).epoch)
    context_.reader.expect_unchanged(poll);
}

void Pipeline::check_epoch(const Poll& poll) {
  budget_.end_epoch();
  context_.reader.expect_unchanged(poll);
}

void Pipeline::skip_epoch_end() {
  if (front_.empty()) take_item(Deadline());
  if (front_.empty() || front_.front().job || front_.front().error) return;
  front_.pop_front();
  budget_.start_epoch();
  position_ = after_end(core_->options.batching, position_);
}

}  // namespace fastread
