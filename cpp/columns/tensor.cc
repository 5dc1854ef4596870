#include "columns/tensor.h"

#include <algorithm>
#include <new>

namespace fastread {

size_t element_count(std::span<const int64_t> dims) {
  size_t count = 1;
  for (const int64_t dim : dims) {
    if (dim < 0 || __builtin_mul_overflow(count, dim, &count) || count > size_t{1} << 56) {
      throw std::bad_alloc();
    }
  }
  return count;
}

std::vector<int64_t> dims_given(std::initializer_list<std::optional<size_t>> dims) {
  std::vector<int64_t> shape;
  for (const std::optional<size_t>& dim : dims) {
    if (dim) shape.push_back(static_cast<int64_t>(*dim));
  }
  return shape;
}

Tensor Tensor::dense(DType dtype, std::initializer_list<size_t> dims, ColumnMemory& memory) {
  Tensor tensor{dtype, {dims.begin(), dims.end()}};
  tensor.allocate(memory);
  return tensor;
}

Tensor Tensor::list_of(size_t rows) {
  return {.shape = {}, .list = std::make_unique<std::vector<Tensor>>(rows)};
}

double Tensor::shape_bytes(size_t skipped) const {
  auto bytes = static_cast<double>(size_of(dtype));
  for (size_t axis = skipped; axis < shape.size(); ++axis)
    bytes *= static_cast<double>(shape[axis]);
  return bytes;
}

void Tensor::allocate(ColumnMemory& memory) {
  memory.count(shape_bytes());
  buffer = memory.reserve(elements() * size_of(dtype));
}

void Tensor::drop_rows(std::span<const size_t> rows) {
  if (list) {
    size_t kept = 0;
    for (size_t row = 0; row < list->size(); ++row) {
      if (!std::ranges::binary_search(rows, row)) std::swap((*list)[kept++], (*list)[row]);
    }
    return list->resize(kept);
  }
  const size_t row_bytes = element_count(std::span(shape).subspan(1)) * size_of(dtype);
  for (size_t i = 0; i < rows.size(); ++i) {
    const size_t begin = rows[i] + 1;
    const size_t end = i + 1 < rows.size() ? rows[i + 1] : static_cast<size_t>(shape[0]);
    std::memmove(data<uint8_t>() + (begin - i - 1) * row_bytes, data<uint8_t>() + begin * row_bytes,
                 (end - begin) * row_bytes);
  }
  shape[0] -= std::ssize(rows);
}

// NOLINTNEXTLINE(misc-no-recursion): no column nests lists more than twice.
size_t Tensor::memory() const {
  size_t bytes = buffer ? buffer->size() : 0;
  for (size_t row = 0; list && row < list->size(); ++row) bytes += (*list)[row].memory();
  return bytes;
}

}  // namespace fastread
