// The rows that fastread.tf.shuffle_batch mixes.
#pragma once

#include <mutex>

#include "tf/kernel.h"

namespace fastread::tf {

struct ShuffleOptions {
  size_t batch_size;
  size_t least_kept;
  size_t capacity;  // At least the sum of those two.
  bool short_last;
};

// Thread-safe. Each push() and finish() says how many times pop() must then be called.
class ShufflePool {
 public:
  ShufflePool(const ShuffleOptions& options, uint64_t key) : options_(options), key_(key) {}

  // Each tensor has a row for each new row. Those that do not fit yet stay where they are.
  size_t push(std::vector<Input> tensors);
  size_t finish();
  // Sets the call's outputs to a batch.
  void pop(const Call& call);

 private:
  // A cell for each slot.
  struct Column {
    int dtype;
    std::vector<int64_t> cell;
    size_t cell_size;  // In bytes, or for strings in elements.
    std::vector<uint8_t> numbers = {};
    std::vector<std::string> texts = {};
  };

  size_t rows() const { return held_.size() + waiting_rows_ - admitted_; }
  void check(const std::vector<Input>& tensors);
  void admit();

  const ShuffleOptions options_;
  const uint64_t key_;
  std::mutex mutex_;
  std::vector<Column> columns_;
  std::vector<size_t> held_;  // Slots.
  std::vector<size_t> free_;
  std::vector<Input> waiting_;
  size_t waiting_rows_ = 0;
  size_t admitted_ = 0;  // Of those.
  uint64_t pushed_ = 0;
  uint64_t draws_ = 0;
};

}  // namespace fastread::tf
