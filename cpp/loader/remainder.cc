#include "loader/remainder.h"

#include <algorithm>

#include "loader/joined_rows.h"
#include "order/carried_loop.h"

namespace fastread {
namespace {

class PaddedRows final : public Rows {
 public:
  PaddedRows(std::shared_ptr<const Rows> rows, size_t size) : rows_(std::move(rows)), size_(size) {}

  size_t size() const override { return size_; }
  size_t padding() const override { return size_ - rows_->size(); }
  uint64_t bytes() const override { return rows_->bytes() / period() * size_; }
  uint64_t draws(size_t row) const override { return rows_->draws(row % period()); }
  void note_decoded() const noexcept override { rows_->note_decoded(); }

  void locate(size_t branch, size_t first, std::span<RecordRef> out) const override {
    for (size_t row = first % period(); !out.empty(); row = 0) {
      const size_t count = std::min(out.size(), period() - row);
      rows_->locate(branch, row, out.first(count));
      out = out.subspan(count);
    }
  }

 private:
  size_t period() const { return std::max<size_t>(rows_->size(), 1); }

  std::shared_ptr<const Rows> rows_;
  size_t size_;
};

class FeedWrapper : public Feed {
 public:
  explicit FeedWrapper(std::unique_ptr<Feed> feed) : feed_(std::move(feed)) {}

  void cancel() override { feed_->cancel(); }
  bool pauses_between_epochs() const override { return feed_->pauses_between_epochs(); }

 protected:
  StepRows next_beneath() { return feed_->next(); }

 private:
  std::unique_ptr<Feed> feed_;
};

class LastStepFeed final : public FeedWrapper {
 public:
  LastStepFeed(std::unique_ptr<Feed> feed, const Batching& batching, uint64_t rows, uint64_t row)
      : FeedWrapper(std::move(feed)), batching_(batching), rows_(rows), row_(row) {}

  StepRows next() override {
    if (std::exchange(owes_end_, false)) return {};
    StepRows step = next_beneath();
    const uint64_t start = std::exchange(row_, step.rows ? step.end : 0);
    if (step.rows) return step;
    const Schedule rest(batching_, rows_, start);
    owes_end_ = rest.steps() != 0 && rest.share_of(rest.step(0)).size() == 0;
    return owes_end_ ? StepRows{no_rows(), rows_} : StepRows{};
  }

 private:
  Batching batching_;
  uint64_t rows_;
  uint64_t row_;
  bool owes_end_ = false;  // Whether the end of the epoch has been taken, and not yet given.
};

class CarryFeed final : public FeedWrapper {
 public:
  CarryFeed(std::unique_ptr<Feed> feed, const CarriedLoop& loop, Position start)
      : FeedWrapper(std::move(feed)),
        loop_(loop),
        joined_row_(start.row),
        row_beneath_(loop.start_in_epoch(start).row) {}

  StepRows next() override {
    const Span step = loop_.schedule(joined_row_).step(0);
    if (step.size() == 0) {
      while (row_beneath_ != 0) take_step();  // The last epoch's files are read to their ends.
      joined_row_ = 0;
      return {};
    }
    while (batch_->size() < step.size()) {
      if (unused_.size() == 0) {
        take_step();
        continue;
      }
      const uint64_t end = unused_.begin + std::min(unused_.size(), step.size() - batch_->size());
      batch_->add(latest_, {std::exchange(unused_.begin, end), end});
    }
    if (unused_.size() == 0) latest_.reset();
    joined_row_ = step.end;
    return {std::exchange(batch_, std::make_unique<JoinedRows>()), step.end};
  }

 private:
  void take_step() {
    StepRows step = next_beneath();
    const uint64_t start = std::exchange(row_beneath_, step.rows ? step.end : 0);
    const uint64_t end = start + (step.rows ? step.rows->size() : 0);
    if (step.rows ? end != step.end || end > loop_.epoch_rows() : end != loop_.epoch_rows()) {
      throw std::runtime_error(concat("an epoch has not given the ", loop_.epoch_rows(),
                                      R"( rows that remainder="carry" counts on; fix the files)"));
    }
    unused_ = {0, end - start};
    latest_ = std::move(step.rows);
  }

  CarriedLoop loop_;
  uint64_t joined_row_;
  uint64_t row_beneath_;  // How far the wrapped feed has got in its epoch.
  // The wrapped feed's latest step, and those of its rows that are in no batch yet.
  std::shared_ptr<const Rows> latest_;
  Span unused_;
  // The coming batch. It keeps its rows if a damaged file throws.
  std::unique_ptr<JoinedRows> batch_ = std::make_unique<JoinedRows>();
};

}  // namespace

std::shared_ptr<const Rows> padded(std::shared_ptr<const Rows> rows, size_t size) {
  if (rows->size() >= size) return rows;
  return std::make_shared<PaddedRows>(std::move(rows), size);
}

std::unique_ptr<Rows> no_rows() {
  return std::make_unique<OwnedRows>(std::vector<OwnedRecord>(), 0);
}

std::unique_ptr<Feed> with_last_step(std::unique_ptr<Feed> feed, const Reader& reader,
                                     const LoaderOptions& options, Position start) {
  if (!options.batching.pads() || options.batching.world == 1) return feed;
  return std::make_unique<LastStepFeed>(std::move(feed), options.batching,
                                        reader.epoch_rows(never_interrupt), start.row);
}

std::unique_ptr<Feed> with_carry(const std::function<std::unique_ptr<Feed>(Position)>& feed_at,
                                 const Reader& reader, const LoaderOptions& options,
                                 Position start) {
  if (!options.batching.carries()) return feed_at(start);
  if (options.batching.world > 1) throw_bad_plan("remainder");
  const CarriedLoop loop(options.batching, reader.epoch_rows(never_interrupt));
  return std::make_unique<CarryFeed>(feed_at(loop.start_in_epoch(start)), loop, start);
}

}  // namespace fastread
