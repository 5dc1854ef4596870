// A finished batch.
#pragma once

#include "base/error.h"
#include "columns/tensor.h"

namespace fastread {

// What the columns have made. Any thread may drop it, even after its loader is gone.
struct Outputs {
  std::vector<Tensor> tensors;  // Every column's, in the plan's order.
  // What the elements of bytes tensors point into. Tensors of numbers can outlive these.
  std::vector<std::unique_ptr<Buffer>> strings;
};

struct Batch {
  Outputs outputs;  // Empty if a stage has taken them ahead of delivery.
  size_t rows = 0;  // Without padding.
  size_t padding = 0;
  uint64_t record_bytes = 0;  // Uncompressed, framing included.
  // How many rows were asked for, and the errors of those that were skipped or replaced.
  size_t rows_tried = 0;
  std::vector<DataError> bad_rows;
  std::vector<size_t> bad_row_numbers;  // Rising, among the rows that were asked for.

  bool empty() const { return rows + padding == 0; }
};

}  // namespace fastread
