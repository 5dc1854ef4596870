// How an epoch's positions are divided into steps, and each step's among the ranks. Users rely on
// this arithmetic, so it never changes. All of these are plain values.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>

namespace fastread {

// A place in a loader's endless run of epochs.
struct Position {
  uint64_t epoch = 0;
  uint64_t row = 0;  // How many of the epoch's rows come before it, over all ranks.

  auto operator<=>(const Position&) const = default;
};

// The numbers [begin, end).
struct Span {
  uint64_t begin = 0;
  uint64_t end = 0;

  uint64_t size() const { return end - begin; }
};

// What becomes of a last step that is not full, unless drop_remainder leaves it out.
enum class Remainder : uint8_t { kShort, kPad, kCarry };

struct Batching {
  uint64_t batch_size = 1;  // For each rank.
  uint64_t world = 1;
  uint64_t rank = 0;
  bool drop_remainder = false;
  Remainder remainder = Remainder::kShort;
  std::optional<uint64_t> carried_epochs = {};  // Of a loop that carries, unless it has no end.

  bool pads() const { return remainder == Remainder::kPad; }
  bool carries() const { return remainder == Remainder::kCarry; }
};

// The steps of one epoch, from some position to its end. A step's size depends only on how many
// rows are left. So a schedule that starts where another has got to goes on in the same way, and
// one with another batch size or world still covers the rest.
class Schedule {
 public:
  // Covers positions [first, rows). Throws std::invalid_argument if some rank would be left with no
  // row under Remainder::kShort, or if drop_remainder would drop a whole epoch.
  Schedule(const Batching& batching, uint64_t rows, uint64_t first = 0);

  uint64_t steps() const { return steps_; }
  // The position at which a step begins. For steps(), that at which the last one ends.
  uint64_t start_of(uint64_t step) const;
  // A step's positions, over all ranks.
  Span step(uint64_t number) const { return {start_of(number), start_of(number + 1)}; }
  // This rank's part of a step.
  Span share_of(Span step) const { return share_of(step, rank_); }
  // How many rows the ranks below `rank` get, over all steps.
  uint64_t rows_below(uint64_t rank) const;

 private:
  Span share_of(Span step, uint64_t rank) const;

  uint64_t rank_;
  uint64_t world_;
  uint64_t first_;
  uint64_t end_;
  uint64_t full_size_;
  uint64_t steps_;
  // A short last step takes rows from the one before, if it could not give each rank a row
  // otherwise. A padded one leaves the last ranks with none.
  uint64_t last_size_;
};

[[noreturn]] void throw_all_dropped(const Batching& batching, uint64_t rows);

// Steps across epochs of `rows` positions each, numbered from the start of epoch 0. An epoch that
// is resumed part-way keeps its last step's number, and its remaining steps count back from that
// one.
//
// Under Remainder::kCarry no step belongs to one epoch, so steps count from where the loop starts
// or resumes. `epochs_done` is how many of the loop's epochs lie before that position.
class StepNumbers {
 public:
  // Throws as Schedule does. So may the methods, for a position part-way through an epoch.
  StepNumbers(const Batching& batching, uint64_t rows)
      : batching_(batching), rows_(rows), whole_(batching, rows) {}

  // The position after `steps` more steps.
  Position advance(Position from, uint64_t steps, uint64_t epochs_done = 0) const;
  // The numbers of the steps from `start` to the end of that many epochs, of which `start` lies in
  // the first. With no `epochs`, the end is the largest int64.
  Span of_loop(Position start, std::optional<uint64_t> epochs) const;

  // Under Remainder::kCarry, these are the joined positions of order/carried_loop.h.
  struct Step {
    Position position;
    Position next;  // Where the following step starts: after an epoch's last step, the next epoch.
  };
  // Where a step lies, in a run that was resumed at `resume`. Throws std::invalid_argument if there
  // is no such step.
  Step locate(uint64_t step, Position resume, uint64_t epochs_done = 0) const;

 private:
  Batching batching_;
  uint64_t rows_;
  Schedule whole_;
};

}  // namespace fastread
