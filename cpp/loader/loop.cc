#include "loader/loop.h"

namespace fastread {

template <typename Work>
void Loop::in_turn(const Poll& poll, const Work& work) {
  std::unique_lock turn(turn_, std::defer_lock);
  while (!turn.try_lock() &&
         !turn.try_lock_until(std::chrono::system_clock::now() + kPollInterval)) {
    poll();
  }
  try {
    work([&] {
      poll();
      if (closed_) throw Cancelled();
    });
  } catch (const Cancelled&) {
    closed_ = true;
  }
  if (closed_) pipeline_.reset();
}

std::optional<Batch> Loop::next(const Poll& poll) {
  std::optional<Batch> batch;
  in_turn(poll, [&](const Poll& loop_poll) {
    while (!batch && has_more(loop_poll)) batch = step(loop_poll);
  });
  return batch;
}

Batch* Loop::front(const Poll& poll) {
  for (; has_more(poll); step(poll)) {
    if (Batch* batch = pipeline_->peek(0, end_epoch_, poll)) return batch;
  }
  return nullptr;
}

std::optional<Outputs> Loop::take_ahead(size_t skipped, const Poll& poll) {
  std::optional<Outputs> outputs;
  in_turn(poll, [&](const Poll& loop_poll) {
    if (!has_more(loop_poll)) return;
    Batch* batch =
        skipped == 0 ? front(loop_poll) : pipeline_->peek(skipped, end_epoch_, loop_poll);
    if (batch != nullptr) outputs = std::move(batch->outputs);
  });
  return outputs;
}

Loop::Remade Loop::remake_front(const Poll& poll) {
  Remade remade;
  in_turn(poll, [&](const Poll& loop_poll) {
    if (front(loop_poll) == nullptr) return;
    remade.found_bad_row = pipeline_->remake_front(loop_poll);
    if (Batch* batch = pipeline_->peek(0, end_epoch_, loop_poll)) {
      remade.outputs = std::move(batch->outputs);
    } else {
      step(loop_poll);
    }
  });
  return remade;
}

void Loop::park() {
  if (interleave_ == loader_->interleave()) loader_->park(std::move(pipeline_));
  pipeline_.reset();
}

bool Loop::has_more(const Poll& poll) {
  if (closed_) return false;
  if (const Batching& batching = loader_->batching(); batching.carries() && !carried_) {
    const CarriedLoop loop(batching, loader_->count_rows(poll));
    next_ = loop.joined(start_, epochs_done(batching, end_epoch_ - start_.epoch));
    carried_ = loop;
  }
  if (pipeline_) next_ = pipeline_->position();
  if (next_.epoch >= end_epoch_) {
    // An epoch that had no batch at all does not count as read.
    if (delivered() != start_ || start_.row != 0) set_delivered(next_);
    if (pipeline_) park();
    return false;
  }
  if (!pipeline_) pipeline_ = loader_->open(next_, poll);
  return true;
}

std::optional<Batch> Loop::step(const Poll& poll) {
  const bool at_start = pipeline_->position().row == 0;
  if (std::optional<Batch> batch = pipeline_->next(poll)) {
    set_delivered(pipeline_->position());
    if (checks_early_ && loader_->reader().counted() &&
        loader_->schedule(pipeline_->position().row, poll).steps() == 0) {
      pipeline_->next(poll);
    }
    if (!batch->empty()) return batch;
    poll();
  } else if (at_start && end_epoch_ == kEndless) {
    throw std::invalid_argument(
        "epochs=None needs at least one batch, but an epoch of this loader has none; check the "
        "files, the batch size and drop_remainder");
  }
  return std::nullopt;
}

void Loop::set_delivered(Position position) {
  const std::scoped_lock lock(global_mutex());
  delivered_ = carried_ ? carried_->end_in_epoch(position) : position;
}

Position Loop::delivered() const {
  const std::scoped_lock lock(global_mutex());
  return delivered_;
}

void Loop::close(bool keep_prefetched) {
  closed_ = true;
  // A caller who is at work notices within kPollInterval, and drops the pipeline itself.
  const std::unique_lock turn(turn_, std::try_to_lock);
  if (!turn) return;
  if (pipeline_ && keep_prefetched) park();
  pipeline_.reset();
}

}  // namespace fastread
