// The arrays of a batch, in no framework's terms.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/dtype.h"
#include "columns/batch_memory.h"

namespace fastread {

// The product of `dims`. Throws std::bad_alloc if no such array could exist.
size_t element_count(std::span<const int64_t> dims);

// The dimensions that have a value, as a shape.
std::vector<int64_t> dims_given(std::initializer_list<std::optional<size_t>> dims);

// A dense array in C order; or a list, which has a tensor of any shape for each row. A Batch owns
// it. While the batch is being made, several threads write different rows at once.
struct Tensor {
  DType dtype = DType::kInt64;
  std::vector<int64_t> shape;
  std::unique_ptr<Buffer> buffer = {};
  std::unique_ptr<std::vector<Tensor>> list = {};  // Null unless it is a list.

  // An uninitialised array.
  static Tensor dense(DType dtype, std::initializer_list<size_t> dims, ColumnMemory& memory);
  static Tensor list_of(size_t rows);

  // Takes a buffer that fits the dtype and shape.
  void allocate(ColumnMemory& memory);
  // Removes these rows, which are in rising order.
  void drop_rows(std::span<const size_t> rows);

  size_t elements() const { return element_count(shape); }
  // The bytes of an array of this dtype and shape, without its first `skipped` dimensions.
  double shape_bytes(size_t skipped = 0) const;
  // The bytes that its buffers take.
  size_t memory() const;
  template <typename T>
  T* data() const {
    return reinterpret_cast<T*>(buffer->data());
  }
};

// Whether to write runs of `run_bytes` into the tensor with stores that bypass the CPU's cache. A
// large tensor has left the cache by the time that anyone reads it.
inline bool wants_streaming(const Tensor& tensor, size_t run_bytes) {
  return run_bytes >= 2 * kKiB && tensor.buffer->size() > 4 * kMiB;
}

}  // namespace fastread
