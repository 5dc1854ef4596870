// The steps of remainder="carry", which run across the ends of a loop's epochs. Users rely on this
// arithmetic, so it never changes.
#pragma once

#include <vector>

#include "order/schedule.h"

namespace fastread {

// A loop's epochs lie end to end, and are divided into steps as one long epoch would be. So feeds
// and pipelines count in *joined* positions: the loop's first epoch, and the rows since its start.
// A value.
class CarriedLoop {
 public:
  // `rows` is the length of an epoch. Throws std::invalid_argument if the loop is too long.
  CarriedLoop(const Batching& batching, uint64_t rows);

  uint64_t epoch_rows() const { return rows_; }
  // The steps from a joined row to the end of the loop. Throws as Schedule does.
  Schedule schedule(uint64_t joined_row) const { return {batching_, size_, joined_row}; }

  // `epochs_done` says how many of the loop's epochs lie before `position`.
  Position joined(Position position, uint64_t epochs_done) const;
  // The inverse of joined(). Between two epochs, it gives the start of the later one.
  Position start_in_epoch(Position joined) const;
  // The inverse of joined(). Between two epochs, it gives the end of the earlier one.
  Position end_in_epoch(Position joined) const;

  // Consecutive positions of one epoch.
  struct Run {
    uint64_t epoch = 0;
    Span positions;
  };
  // This rank's part of the step at a joined position. Empty at the end of the loop.
  std::vector<Run> share_at(Position joined) const;

 private:
  Batching batching_;
  uint64_t rows_;
  uint64_t size_;
};

// How many of a loop's epochs lie before its start, if it has `epochs_left`.
inline uint64_t epochs_done(const Batching& batching, std::optional<uint64_t> epochs_left) {
  const uint64_t all = batching.carried_epochs.value_or(0);
  return all - std::min(all, epochs_left.value_or(all));
}

// Where a feed goes on after the end of an epoch, or under remainder="carry" after that of a loop.
inline Position after_end(const Batching& batching, Position position) {
  return {position.epoch + batching.carried_epochs.value_or(1), 0};
}

// The steps from `row` to the end of its epoch, or under remainder="carry" of its loop.
inline Schedule schedule_from(const Batching& batching, uint64_t rows, uint64_t row) {
  return batching.carries() ? CarriedLoop(batching, rows).schedule(row)
                            : Schedule(batching, rows, row);
}

}  // namespace fastread
