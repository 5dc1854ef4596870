// bfloat16, which is the upper half of a float32.
#pragma once

#include <bit>
#include <cstdint>

namespace fastread {

// Rounds to nearest, ties to even. A NaN becomes a quiet one.
inline uint16_t bfloat_from_float(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const bool is_nan = (bits & 0x7fffffff) > 0x7f800000;
  return static_cast<uint16_t>((is_nan ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

inline float float_from_bfloat(uint16_t bfloat) {
  return std::bit_cast<float>(uint32_t{bfloat} << 16);
}

}  // namespace fastread
