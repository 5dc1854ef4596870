// Scratch memory that is handed out piece by piece and taken back all at once.
#pragma once

#include <span>
#include <type_traits>
#include <vector>

#include "base/buffer_pool.h"

namespace fastread {

// For one thread. Once it has grown to fit a round of work, later rounds allocate nothing.
class Arena {
 public:
  // Pieces are aligned to 64 bytes, and at least this much may be read or written past their ends.
  static constexpr size_t kSlack = 64;

  // Uninitialised. Throws std::bad_alloc.
  template <typename T>
  std::span<T> take(size_t count) {
    static_assert(std::is_trivially_destructible_v<T>);
    return {reinterpret_cast<T*>(take_bytes(count, sizeof(T))), count};
  }

  // Takes every piece back.
  void reset();

 private:
  uint8_t* take_bytes(size_t count, size_t size);

  Memory block_;
  size_t wanted_ = 0;  // In this round, whether or not it fitted in the block.
  std::vector<Memory> overflow_;
};

}  // namespace fastread
