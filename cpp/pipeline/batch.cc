#include "pipeline/batch.h"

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

void Tensor::allocate(BufferPool& pool) { buffer = pool.acquire(elements() * size_of(dtype)); }

size_t Batch::memory() const {
  size_t bytes = 0;
  for (const Tensor& tensor : tensors) bytes += tensor.buffer ? tensor.buffer->size() : 0;
  for (const auto& buffer : strings) bytes += buffer->size();
  return bytes;
}

}  // namespace fastread
