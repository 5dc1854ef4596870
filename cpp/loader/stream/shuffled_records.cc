#include "loader/stream/shuffled_records.h"

namespace fastread {
namespace {

constexpr uint64_t kSkipsBetweenWakes = 256;

}  // namespace

void ShuffledRecords::start_at(uint64_t row) {
  rows_to_skip_ = row;
  if (row != 0)
    resumption_ = context_.order.resume(epoch_, row, [this] { context_.throw_if_cancelled(); });
  if (resumption_) records_.queue().resume_with(std::move(resumption_->reads));
  records_.queue().open_ahead();
}

void ShuffledRecords::draw(std::vector<OwnedRecord>& out, size_t size) {
  catch_up();
  draw_from_buffer(out, size);
}

void ShuffledRecords::catch_up() {
  if (resumption_) {
    const Resumption at = std::move(*resumption_);
    resumption_.reset();
    rows_to_skip_ -= at.drawn();
    for (OwnedRecord& record : records_.resume(at, resume_errors_))
      this_round_.buffer.add(std::move(record));
    this_round_.buffer.number_draws_from(at.drawn());
  }
  if (!resume_errors_.empty()) {
    const std::exception_ptr error = resume_errors_.front();
    resume_errors_.pop_front();
    std::rethrow_exception(error);
  }
  for (std::vector<OwnedRecord> skipped; rows_to_skip_ != 0; skipped.clear()) {
    context_.throw_if_cancelled();
    // One at a time, so that large records are not held.
    draw_from_buffer(skipped, 1);
    rows_to_skip_ = skipped.empty() ? 0 : rows_to_skip_ - 1;
    if (rows_to_skip_ % kSkipsBetweenWakes == 0) context_.threads.wake();
  }
}

void ShuffledRecords::draw_from_buffer(std::vector<OwnedRecord>& out, size_t size) {
  const uint64_t key = context_.order.buffer_key(epoch_);
  ShuffleBuffer<OwnedRecord>& buffer = this_round_.buffer;
  while (out.size() < size) {
    fill(this_round_, limit_);
    if (this_round_.error) std::rethrow_exception(std::exchange(this_round_.error, nullptr));
    if (buffer.rows() != 0) {
      out.push_back(buffer.draw(key, this_round_.all_read));
    } else if (this_round_.ends_epoch) {
      break;
    } else {
      next_round_.buffer.number_draws_from(buffer.drawn());
      this_round_ = std::exchange(next_round_, {});
    }
  }
}

void ShuffledRecords::fill_next_round(bool into_next_epoch) {
  const ShuffleBuffer<OwnedRecord>& buffer = this_round_.buffer;
  if (!this_round_.all_read || buffer.drawn() == 0) return;
  if (this_round_.ends_epoch && !into_next_epoch) return;
  fill(next_round_, {std::min(limit_.rows - buffer.rows(), 2 * buffer.drawn()),
                     limit_.bytes - std::min(buffer.bytes(), limit_.bytes)});
}

void ShuffledRecords::begin_next_epoch() {
  ++epoch_;
  this_round_ = std::exchange(next_round_, {});
}

void ShuffledRecords::fill(Round& round, BufferLimit limit) {
  try {
    while (round.buffer.has_room(limit) && !round.all_read && !round.error) {
      if (OwnedRecord* record = records_.next()) {
        round.buffer.add(std::move(*record));
      } else {
        round.all_read = true;
        round.ends_epoch = records_.epoch_ended();
      }
    }
  } catch (const DataError&) {
    round.error = std::current_exception();
  }
}

}  // namespace fastread
