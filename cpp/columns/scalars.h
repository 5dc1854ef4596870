// The fast paths for a value that is one plainly encoded number. For any other value both return
// false, and may have written to `out`.
#pragma once

#include <array>

#include "values/value.h"

namespace fastread {

// Leaves the integer as the bytes of its varint, for squeeze_varint().
inline bool read_scalar(Value value, int64_t& out) {
  static constexpr auto kMore = [] {  // The continuation bits of a varint of each size.
    std::array<uint64_t, 9> more{};
    for (size_t size = 2; size < more.size(); ++size) more[size] = more[size - 1] << 8 | 0x80;
    return more;
  }();
  const Bytes run = value.bytes();
  if (!value.is_run_of(ValueKind::kInt64) || run.size() - 1 >= 8) return false;
  const uint64_t word = load<uint64_t>(run.data() + run.size() - 8) >> (64 - 8 * run.size());
  out = static_cast<int64_t>(word);
  return (word & kMoreBits) == kMore[run.size()];
}

inline bool read_scalar(Value value, float& out) {
  if (!value.is_run_of(ValueKind::kFloat) || value.bytes().size() != sizeof out) return false;
  out = load<float>(value.bytes().data());
  return true;
}

}  // namespace fastread
