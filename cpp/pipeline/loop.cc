#include "pipeline/loop.h"

namespace fastread {

std::optional<Batch> Loop::next(const Poll& poll) {
  std::unique_lock turn(turn_, std::defer_lock);
  while (!turn.try_lock() &&
         !turn.try_lock_until(std::chrono::system_clock::now() + kPollInterval)) {
    poll();
  }
  std::optional<Batch> batch;
  try {
    batch = advance([&] {
      poll();
      if (closed_) throw Cancelled();
    });
  } catch (const Cancelled&) {
    batch.reset();
  }
  if (closed_) pipeline_.reset();
  return batch;
}

std::optional<Batch> Loop::advance(const Poll& poll) {
  while (!closed_) {
    if (pipeline_) epoch_ = pipeline_->position().epoch;
    if (epochs_ && epoch_ - first_epoch_ >= *epochs_) break;
    if (!pipeline_) pipeline_ = loader_->open(epoch_, poll);
    const bool at_start = pipeline_->position().step == 0;
    if (std::optional<Batch> batch = pipeline_->next(poll)) {
      if (at_start) unread_epoch_ = epoch_ + 1;
      if (batch->rows != 0) return batch;
      poll();
      continue;
    }
    if (at_start && !epochs_) {
      throw std::invalid_argument(
          "epochs=None needs at least one batch, but an epoch of this loader has none; check the "
          "files, the batch size and drop_remainder");
    }
  }
  if (pipeline_ && !closed_) loader_->park(std::move(pipeline_));
  return std::nullopt;
}

void Loop::close(bool hand_on) {
  closed_ = true;
  // If someone has the turn, they notice within kPollInterval and drop the pipeline themselves.
  const std::unique_lock turn(turn_, std::try_to_lock);
  if (!turn) return;
  if (pipeline_ && hand_on) loader_->park(std::move(pipeline_));
  pipeline_.reset();
}

}  // namespace fastread
