#include "pipeline/pipeline.h"

#include <algorithm>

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

}  // namespace

class Pipeline::Job final : public Work {
 public:
  Job(Pipeline& owner, std::unique_ptr<Rows> rows)
      : assembly(owner.context_, std::move(rows)), finished_(owner.finished_) {}

  void run(size_t part) noexcept override {
    if (assembly.run(part)) finished_.notify_one();
  }

  Assembly assembly;

 private:
  Event& finished_;
};

Pipeline::Pipeline(const Reader& reader, const LoaderOptions& options, Stats& stats, ErrorLog& log,
                   Position start, const MakeFeed& make_feed)
    : context_{reader,
               *pool_,
               stats,
               options.threads,
               options.on_error,
               [this] {
                 if (items_.closed()) throw Cancelled();
               }},
      items_(2 * (context_.threads + kMostSmallBatchesAhead)),
      position_(start),
      budget_(options, log, start.step == 0),
      workers_(context_.threads),
      feed_(make_feed(workers_, slabs_)) {
  pool_->keep(kSpareBytes);
  feeder_ = std::thread([this] { feed_batches(); });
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

void Pipeline::feed_batches() noexcept {
  name_this_thread("fastread-feed");
  while (!items_.closed()) {
    try {
      std::unique_ptr<Rows> rows = feed_->next();
      if (rows) {
        launch(std::move(rows));
      } else {
        items_.push({});
      }
    } catch (const DataError&) {
      items_.push({nullptr, std::current_exception()});
    } catch (...) {
      items_.push({nullptr, std::current_exception(), true});
      return;
    }
  }
}

void Pipeline::launch(std::unique_ptr<Rows> rows) {
  const auto job = std::make_shared<Job>(*this, std::move(rows));
  const size_t parts = job->assembly.parts();
  const size_t most = batches_ahead(job->assembly, context_.threads);
  if (ahead_ >= most) {
    resume_at_ = most - std::max<size_t>(1, most / 4);
    room_.wait([&] { return ahead_ <= resume_at_ || items_.closed(); });
  }
  context_.stats.batches_ahead.raise_to(++ahead_);
  items_.push({job, nullptr});
  for (size_t part = 0; part < parts; ++part) workers_.submit(job, part);
}

Pipeline::Item Pipeline::await_item(const Poll& poll) {
  for (;; poll()) {
    const Deadline deadline = Clock::now() + kPollInterval;
    if (!front_) front_ = items_.pop(deadline);
    if (!front_) continue;
    if (front_->fatal) return *front_;
    const Job* job = front_->job.get();
    if (job == nullptr || finished_.wait([&] { return job->assembly.done(); }, deadline)) {
      Item item = std::move(*front_);
      front_.reset();
      return item;
    }
  }
}

std::optional<Batch> Pipeline::next(const Poll& poll) {
  Stats& stats = context_.stats;
  const uint64_t away_ns = watch_.lap();
  if (std::exchange(asked_before_, true)) stats.consumer_ns.add(away_ns);
  const Item item = await_item(poll);
  stats.wait_ns.add(watch_.lap());

  if (item.error) std::rethrow_exception(item.error);
  if (!item.job) {
    position_ = {position_.epoch + 1, 0};
    budget_.end_epoch();
    return std::nullopt;
  }
  ++position_.step;
  const size_t ahead = --ahead_;
  if (ahead <= resume_at_) room_.notify_one();
  Batch batch = item.job->assembly.take();
  budget_.count(batch);
  stats.count(batch);
  if (const size_t memory = batch.memory(); memory > largest_batch_) {
    largest_batch_ = memory;
    pool_->keep(kSpareBytes + (batches_ahead(item.job->assembly, context_.threads) + 2) * memory);
  }
  return batch;
}

void Pipeline::skip_epoch_end() {
  if (!front_) front_ = items_.try_pop();
  if (!front_ || front_->job || front_->error) return;
  front_.reset();
  budget_.start_epoch();
  position_ = {position_.epoch + 1, 0};
}

}  // namespace fastread
