#include "order/schedule.h"

#include <algorithm>

#include "base/error.h"
#include "order/carried_loop.h"

namespace fastread {

Schedule::Schedule(const Batching& batching, uint64_t rows, uint64_t first)
    : rank_(batching.rank),
      world_(batching.world),
      first_(std::min(first, rows)),
      end_(rows),
      full_size_(std::min(batching.batch_size, UINT64_MAX / 2 / world_) * world_) {
  const uint64_t tail = (end_ - first_) % full_size_;
  if (batching.drop_remainder) end_ -= tail;
  steps_ = ceil_div(end_ - first_, full_size_);
  if (steps_ == 0 && first == 0 && rows != 0) throw_all_dropped(batching, rows);
  last_size_ = tail == 0 || batching.drop_remainder ? full_size_ : tail;
  if (batching.remainder != Remainder::kShort) return;
  if (last_size_ < world_ && steps_ > 1) last_size_ = (full_size_ + tail) / 2;
  if (last_size_ >= world_) return;
  throw std::invalid_argument(concat(
      first_ != 0 ? "the epoch's remaining " : "", end_ - first_, " rows cannot give each of ",
      world_, " ranks the same number of batches of 1 to ", batching.batch_size, " rows; use ",
      steps_ > 1 ? "a larger batch_size" : "fewer ranks", ", or drop_remainder=True"));
}

void throw_all_dropped(const Batching& batching, uint64_t rows) {
  throw std::invalid_argument(
      concat("drop_remainder=True would drop all ", rows, " rows, which do not fill one batch of ",
             batching.batch_size,
             batching.world > 1 ? concat(" on each of ", batching.world, " ranks") : "",
             "; use a smaller batch_size, or drop_remainder=False"));
}

uint64_t Schedule::start_of(uint64_t step) const {
  if (step >= steps_) return end_;
  return step + 1 == steps_ ? end_ - last_size_ : first_ + step * full_size_;
}

Span Schedule::share_of(Span step, uint64_t rank) const {
  const auto start = [&](uint64_t r) {
    return step.begin + r * (step.size() / world_) + std::min(r, step.size() % world_);
  };
  return {start(rank), start(rank + 1)};
}

uint64_t Schedule::rows_below(uint64_t rank) const {
  const uint64_t full_steps = steps_ - std::min<uint64_t>(steps_, 2);
  uint64_t rows = full_steps * (full_size_ / world_) * rank;
  for (uint64_t number = full_steps; number < steps_; ++number) {
    rows += share_of(step(number), rank).begin - start_of(number);
  }
  return rows;
}

Position StepNumbers::advance(Position from, uint64_t steps, uint64_t epochs_done) const {
  if (steps == 0) return from;
  if (batching_.carries() && rows_ != 0) {
    const CarriedLoop loop(batching_, rows_);
    const auto [first_epoch, row] = loop.joined(from, epochs_done);
    const Schedule rest = loop.schedule(row);
    if (steps < rest.steps()) return loop.start_in_epoch({first_epoch, rest.start_of(steps)});
    steps -= rest.steps();
    const Schedule whole = loop.schedule(0);
    const __uint128_t loops = 1 + steps / whole.steps();
    const __uint128_t epoch = first_epoch + loops * batching_.carried_epochs.value_or(UINT64_MAX);
    if (epoch > INT64_MAX) throw std::invalid_argument("that step is too far on; use a lower one");
    return loop.start_in_epoch(
        {static_cast<uint64_t>(epoch), whole.start_of(steps % whole.steps())});
  }
  if (whole_.steps() == 0) return {from.epoch + steps, 0};
  const Schedule rest(batching_, rows_, from.row);
  if (steps < rest.steps()) return {from.epoch, rest.start_of(steps)};
  steps -= rest.steps();
  return {from.epoch + 1 + steps / whole_.steps(), whole_.start_of(steps % whole_.steps())};
}

Span StepNumbers::of_loop(Position start, std::optional<uint64_t> epochs) const {
  if (batching_.carries()) {
    const CarriedLoop loop(batching_, rows_);
    const Position joined = loop.joined(start, epochs_done(batching_, epochs));
    return {0, epochs ? loop.schedule(joined.row).steps() : INT64_MAX};
  }
  const auto first_step_of = [&](uint64_t epoch) {
    const __uint128_t step = __uint128_t{epoch} * whole_.steps();
    if (step <= INT64_MAX) return static_cast<uint64_t>(step);
    throw std::invalid_argument(
        concat("the steps of epoch ", epoch, " do not fit an int64; use fewer epochs"));
  };
  const uint64_t begin =
      first_step_of(start.epoch + 1) - Schedule(batching_, rows_, start.row).steps();
  return {begin, epochs ? std::max(begin, first_step_of(start.epoch + *epochs)) : INT64_MAX};
}

StepNumbers::Step StepNumbers::locate(uint64_t step, Position resume, uint64_t epochs_done) const {
  if (whole_.steps() == 0) throw std::invalid_argument("this loader has no batches");
  if (batching_.carries()) {
    const CarriedLoop loop(batching_, rows_);
    const Position start = loop.joined(resume, epochs_done);
    const Schedule rest = loop.schedule(start.row);
    if (step >= rest.steps()) throw std::invalid_argument("this step is past the end");
    const Span span = rest.step(step);
    return {
        {start.epoch, span.begin},
        step + 1 == rest.steps() ? after_end(batching_, start) : Position{start.epoch, span.end}};
  }
  const uint64_t epoch = step / whole_.steps();
  const Schedule rest(batching_, rows_, epoch == resume.epoch ? resume.row : 0);
  const uint64_t steps_left = whole_.steps() - step % whole_.steps();
  if (steps_left > rest.steps()) throw std::invalid_argument("this step is before the start");
  const Span span = rest.step(rest.steps() - steps_left);
  return {{epoch, span.begin},
          steps_left == 1 ? Position{epoch + 1, 0} : Position{epoch, span.end}};
}

}  // namespace fastread
