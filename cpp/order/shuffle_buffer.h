// The shuffle of a streamed read, which the manual calls its window. Users rely on the order that
// it gives, so its constants and arithmetic never change.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "base/bytes.h"
#include "order/draws.h"
#include "order/schedule.h"

namespace fastread {

// How many files a streamed shuffle reads in turn if its plan does not say, as plans of version 1
// do not. To keep their order, an epoch with this interleave is never divided into Rounds.
inline constexpr size_t kVersion1Interleave = 16;
inline constexpr size_t kMostInterleave = 4096;

// A buffer takes another row while it is below both numbers.
struct BufferLimit {
  uint64_t rows = 0;
  uint64_t bytes = 0;
};

// Without a shuffle the buffer holds one row, which keeps the order.
inline BufferLimit buffer_limit(bool shuffle, std::optional<uint64_t> window) {
  return {shuffle ? window.value_or(100'000) : 1, window || !shuffle ? UINT64_MAX : 512 * kMiB};
}

inline uint64_t shuffle_buffer_key(uint64_t seed, uint64_t epoch, const Batching& batching) {
  const uint64_t key = key_for(seed, epoch, Draw::kShuffleBuffer);
  return batching.world > 1 ? derive(key, UINT64_MAX - 1 - batching.rank) : key;
}

// The rows of one round that have been read and not yet drawn. A Row can be moved, and has a size()
// in bytes. For one thread.
template <typename Row>
class ShuffleBuffer {
 public:
  size_t rows() const { return rows_.size(); }
  uint64_t bytes() const { return bytes_; }
  uint64_t drawn() const { return drawn_; }
  std::span<const Row> held() const { return rows_; }
  bool has_room(BufferLimit limit) const { return rows() < limit.rows && bytes_ < limit.bytes; }

  // For a buffer that takes over after this many of the epoch's rows have been drawn.
  void number_draws_from(uint64_t drawn) { drawn_ = drawn; }

  void add(Row&& row) {
    rows_.push_back(std::move(row));
    bytes_ += rows_.back().size();
  }

  // Removes a random row, whose place the last row takes. The buffer must not be empty. `draining`
  // says that no more rows will be added, and changes only the speed.
  Row draw(uint64_t key, bool draining) {
    const uint64_t later_rows = draining ? rows() - std::min(rows(), kPrefetchedDraws) : rows();
    __builtin_prefetch(rows_.data() + below(derive(key, drawn_ + kPrefetchedDraws), later_rows), 1);
    const size_t place = below(derive(key, drawn_++), rows());
    Row row = std::move(rows_[place]);
    if (place != rows() - 1) rows_[place] = std::move(rows_.back());
    rows_.pop_back();
    bytes_ -= row.size();
    return row;
  }

 private:
  static constexpr size_t kPrefetchedDraws = 24;

  std::vector<Row> rows_;
  uint64_t bytes_ = 0;
  uint64_t drawn_ = 0;
};

}  // namespace fastread
