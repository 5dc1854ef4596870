// When the default shuffle buffer is emptied within an epoch. Users rely on the order that this
// gives, so its constants and arithmetic never change.
#pragma once

#include <algorithm>

#include "base/bytes.h"

namespace fastread {

// The default buffer has a limit in bytes, so what it holds depends on the size of every record
// that has passed through it. A resumed read knows only how many records each file has. So an
// epoch's records are divided into rounds by those counts, each round goes through a buffer of its
// own, and resuming reads one round again at most. A round is about four buffers long.
//
// A value. Records are numbered in the order in which they leave the interleave.
class Rounds {
 public:
  // The limits of a stream that has the whole buffer.
  static constexpr uint64_t kBytes = 2048 * kMiB;
  static constexpr uint64_t kMostRows = 400'000;

  // The epoch is one round.
  Rounds() = default;
  Rounds(uint64_t most_rows, uint64_t most_bytes)
      : most_rows_(std::max(most_rows, kLeastRows)), most_bytes_(most_bytes), rows_(most_rows_) {}

  uint64_t first() const { return first_; }
  // The round is over once this many of the epoch's records have been taken.
  uint64_t end() const { return first_ + rows_; }

  void begin_at(uint64_t record) { first_ = record; }

  // Rounds get shorter as the files that end show that records are large.
  void note_ended_file(uint64_t stored_bytes, uint64_t records) {
    bytes_ += stored_bytes;
    records_ += records;
    if (most_rows_ == kEndless || records_ == 0) return;
    rows_ =
        std::clamp(most_bytes_ / std::max<uint64_t>(bytes_ / records_, 1), kLeastRows, most_rows_);
  }

 private:
  static constexpr uint64_t kLeastRows = 16;
  static constexpr uint64_t kEndless = uint64_t{1} << 63;

  uint64_t most_rows_ = kEndless;
  uint64_t most_bytes_ = 0;
  uint64_t first_ = 0;
  uint64_t rows_ = kEndless;
  uint64_t bytes_ = 0;
  uint64_t records_ = 0;
};

}  // namespace fastread
