// Native work on a whole batch, after its rows have been assembled.
#pragma once

#include <functional>

#include "columns/tensor.h"
#include "loader/stats.h"

namespace fastread {

// What a stage has to do to one batch. The batch's Assembly owns it. Each piece is run once, and
// several threads may run different pieces at once. `run` must not throw.
struct StageWork {
  size_t pieces = 0;
  std::function<void(size_t piece)> run = {};
  Phase phase = Phase::kDecode;  // Where the time is counted.
};

// Plans the work on a batch's tensors, which are changed in place. They hold `rows` good rows, and
// then any padding, which a stage leaves alone. `draws` is the key of the row at the batch's first
// position. Any threads may call it at once.
using Stage = std::function<StageWork(std::span<Tensor> tensors, size_t rows, uint64_t draws)>;

}  // namespace fastread
