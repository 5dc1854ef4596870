#include "order/carried_loop.h"

#include <algorithm>

#include "base/error.h"

namespace fastread {
namespace {

constexpr uint64_t kMostCarriedRows = uint64_t{1} << 62;

}  // namespace

CarriedLoop::CarriedLoop(const Batching& batching, uint64_t rows)
    : batching_{batching.batch_size, batching.world, batching.rank},
      rows_(rows),
      size_(rows == 0 ? 0 : kMostCarriedRows) {
  if (!batching.carried_epochs) {
    batching_.drop_remainder = true;  // A loop with no end has no last step to make short.
  } else if (__builtin_mul_overflow(rows, *batching.carried_epochs, &size_) ||
             size_ > kMostCarriedRows) {
    throw std::invalid_argument(
        R"(with remainder="carry", a loop has at most 2**62 rows; use fewer epochs, or epochs=None)");
  }
}

Position CarriedLoop::joined(Position position, uint64_t epochs_done) const {
  if (epochs_done > position.epoch)
    throw std::invalid_argument("this loop would have begun before epoch 0");
  return {position.epoch - epochs_done, epochs_done * rows_ + std::min(position.row, rows_)};
}

Position CarriedLoop::start_in_epoch(Position joined) const {
  if (rows_ == 0) return joined;
  return {joined.epoch + joined.row / rows_, joined.row % rows_};
}

Position CarriedLoop::end_in_epoch(Position joined) const {
  if (joined.row == 0) return joined;
  const Position last = start_in_epoch({joined.epoch, joined.row - 1});
  return {last.epoch, last.row + 1};
}

std::vector<CarriedLoop::Run> CarriedLoop::share_at(Position joined) const {
  const Schedule rest = schedule(joined.row);
  std::vector<Run> runs;
  for (Span left = rest.share_of(rest.step(0)); left.size() != 0;) {
    const auto [epoch, row] = start_in_epoch({joined.epoch, left.begin});
    const uint64_t count = std::min(left.size(), rows_ - row);
    runs.push_back({epoch, {row, row + count}});
    left.begin += count;
  }
  return runs;
}

}  // namespace fastread
