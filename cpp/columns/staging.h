// Where one part of a batch keeps values whose final place is not known yet.
#pragma once

#include <memory>
#include <vector>

#include "columns/tensor.h"

namespace fastread {

// A run of bytes that grows at its end, and may move when it does.
class Growable {
 public:
  uint8_t* extend(size_t count, ColumnMemory& memory) {
    if (!buffer_ || count > counted_ - size_) grow(count, memory);
    size_ += count;
    return buffer_->data() + size_ - count;
  }
  Bytes bytes() const { return {buffer_ ? buffer_->data() : nullptr, size_}; }

  void cut_to(size_t size) { size_ = size; }
  // Makes room for about `times` the bytes that it has, which spares the copies of growing by
  // steps.
  void expect_times(size_t times, ColumnMemory& memory);

  // Null if nothing was ever added.
  std::unique_ptr<Buffer> release() { return std::move(buffer_); }

 private:
  void grow(size_t count, ColumnMemory& memory);
  void move_to_buffer_of(size_t room, ColumnMemory& memory);

  std::unique_ptr<Buffer> buffer_;
  size_t size_ = 0;
  // How much of the buffer counts as the batch's. The rest is untouched, and so takes no memory.
  size_t counted_ = 0;
};

// Copies of strings, which stay where they are. For one thread.
class StringArena {
 public:
  std::string_view keep(std::string_view text, ColumnMemory& memory);
  // Hands over the memory of all the copies.
  void move_to(std::vector<std::unique_ptr<Buffer>>& owner);

 private:
  std::vector<std::unique_ptr<Buffer>> chunks_;
  MutableBytes free_;
};

// What one ragged column has decoded in one part of a batch. For one thread.
struct Staging {
  explicit Staging(size_t ragged_levels) : lengths(ragged_levels) {}

  Growable values;
  // For each ragged level, innermost first, the length of each of its rows.
  std::vector<std::vector<int64_t>> lengths;

  // return_to_mark() takes back all that was added since mark(), as is needed after a bad row.
  void mark() {
    if (!lengths.empty()) mark_levels();
  }
  void return_to_mark();

 private:
  void mark_levels();

  std::vector<size_t> mark_;
};

// Allocates `values`, whose shape is set, and fills it from the parts.
void join_values(Tensor& values, std::span<Staging* const> parts, ColumnMemory& memory);

// The row splits of one level, over all parts.
Tensor row_splits(std::span<Staging* const> parts, size_t level, ColumnMemory& memory);

// Joins a ragged column's parts. `out` is the values, which have the shape of one item so far, and
// then the row splits of each level, innermost first.
void join_ragged(std::span<Tensor> out, std::span<Staging* const> parts, ColumnMemory& memory);

}  // namespace fastread
