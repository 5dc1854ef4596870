// Loops on 16-bit floats and for mixup, in plain C++. The portable set is made of them. The AVX2
// set inlines them, for the ends of its runs and where the compiler makes good vector code.
#pragma once

#include "kernels/bfloat16.h"
#include "kernels/half.h"
#include "kernels/sets.h"

namespace fastread {

// halves_from_bytes or bfloats_from_bytes for elements [begin, end).
template <auto kNarrow>
void plain_narrow_from_bytes(Bytes in, uint16_t* out, Scaling scaling, size_t begin, size_t end) {
  if (scaling.period == 0) {
    for (size_t i = begin; i < end; ++i) out[i] = kNarrow(in[i]);
    return;
  }
  for (size_t phase = begin % scaling.period; begin < end; phase = 0) {
    const size_t n = std::min(end - begin, scaling.period - phase);
    for (size_t i = 0; i < n; ++i) {
      out[begin + i] = kNarrow((static_cast<float>(in[begin + i]) - scaling.mean[phase + i]) /
                               scaling.std[phase + i]);
    }
    begin += n;
  }
}

template <typename Element, typename Widen, typename Narrow>
void mix_elements(uint8_t* first, uint8_t* second, size_t count, float own, Widen widen,
                  Narrow narrow) {
  auto* __restrict a = reinterpret_cast<Element*>(first);
  auto* __restrict b = reinterpret_cast<Element*>(second);
  const float other = 1 - own;
  for (size_t i = 0; i < count; ++i) {
    const float x = widen(a[i]);
    const float y = widen(b[i]);
    a[i] = static_cast<Element>(narrow(own * x + other * y));
    b[i] = static_cast<Element>(narrow(own * y + other * x));
  }
}

inline void plain_mix_pair(DType dtype, uint8_t* a, uint8_t* b, size_t count, float own) {
  const auto as_float = [](auto value) { return static_cast<float>(value); };
  // NOLINTNEXTLINE(bugprone-incorrect-roundings): no value is negative, and lrint() is not inlined.
  const auto rounded = [](float value) { return static_cast<int32_t>(value + 0.5F); };
  switch (dtype) {
    case DType::kUint8:
      return mix_elements<uint8_t>(a, b, count, own, as_float, rounded);
    case DType::kUint16:
      return mix_elements<uint16_t>(a, b, count, own, as_float, rounded);
    case DType::kFloat16:
      return mix_elements<uint16_t>(
          a, b, count, own, [](uint16_t bits) { return float_from_half(bits); },
          [](float value) { return half_from_float(value); });
    case DType::kBfloat16:
      return mix_elements<uint16_t>(
          a, b, count, own, [](uint16_t bits) { return float_from_bfloat(bits); },
          [](float value) { return bfloat_from_float(value); });
    default:
      return mix_elements<float>(a, b, count, own, as_float, as_float);
  }
}

}  // namespace fastread
