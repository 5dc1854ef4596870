#include <immintrin.h>

#include "kernels/sets.h"

// NOLINTBEGIN(modernize-avoid-c-arrays): std::array drops the attributes of a vector type.
namespace fastread {
namespace {

constexpr int kHalf = 1 << (Taps::kBits - 1);

FASTREAD_AVX512 __m512i times(__m512i lanes, size_t factor) {
  return _mm512_mullo_epi32(lanes, _mm512_set1_epi32(static_cast<int>(factor)));
}

// Rounded sums as bytes. Each 128-bit lane has four of each vector's, in turn.
FASTREAD_AVX512 __m512i to_bytes(const __m512i (&sums)[4]) {
  const auto words = [&](size_t i) FASTREAD_AVX512 {
    return _mm512_packs_epi32(_mm512_srai_epi32(sums[i], Taps::kBits),
                              _mm512_srai_epi32(sums[i + 1], Taps::kBits));
  };
  return _mm512_packus_epi16(words(0), words(2));
}

// A few neighbouring outputs of a filter, whose inputs all lie in one vector.
struct Group {
  size_t outputs;
  size_t first_input;
  size_t inputs;
};

Group group_at(size_t x, const Taps& taps, size_t channels) {
  const size_t outputs = std::min(16 / channels, taps.outputs - x);
  const auto [low, high] = std::minmax(taps.first[x], taps.first[x + outputs - 1]);
  return {outputs, low, high - low + taps.count};
}

// Each 32-bit lane makes one sample. A group's permutations and weights stay in registers for all
// the rows.
template <size_t kPairs>
FASTREAD_AVX512 void blend_columns_by(const Strip& given, const Taps& taps, size_t channels) {
  constexpr __mmask64 kLowBytes = 0x5555555555555555;
  const Strip strip = given;  // A local copy, which stores of bytes cannot change.
  const __m512i lane = _mm512_set_epi32(15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0);
  const __m512i pixel = _mm512_srli_epi32(times(lane, ceil_div(256, channels)), 8);
  const __m512i channel = _mm512_sub_epi32(lane, times(pixel, channels));
  const __m512i by_vector = _mm512_set_epi32(15, 11, 7, 3, 14, 10, 6, 2, 13, 9, 5, 1, 12, 8, 4, 0);

  for (size_t x = 0; x < taps.outputs; x += 16 / channels) {
    const Group group = group_at(x, taps, channels);
    const auto samples = static_cast<__mmask16>((1U << group.outputs * channels) - 1);
    const __mmask64 inputs = _bzhi_u64(UINT64_MAX, static_cast<unsigned>(group.inputs * channels));
    const __m512i firsts = _mm512_sub_epi32(
        _mm512_maskz_loadu_epi32(static_cast<__mmask16>((1U << group.outputs) - 1), taps.first + x),
        _mm512_set1_epi32(static_cast<int>(group.first_input)));
    const __m512i at =
        _mm512_add_epi32(times(_mm512_permutexvar_epi32(pixel, firsts), channels), channel);
    __m512i picks[kPairs];
    __m512i weights[kPairs];
    for (size_t pair = 0; pair < kPairs; ++pair) {
      const auto offsets = static_cast<int>(2 * pair * channels * 0x10001 + (channels << 16));
      picks[pair] = _mm512_add_epi32(at | _mm512_slli_epi32(at, 16), _mm512_set1_epi32(offsets));
      weights[pair] =
          _mm512_mask_i32gather_epi32(_mm512_setzero_si512(), samples, times(pixel, taps.stride),
                                      taps.weights + x * taps.stride + 2 * pair, 2);
    }

    for (size_t y = 0; y < strip.rows; y += 4) {
      const auto row = [&](size_t i) { return std::min(y + i, strip.rows - 1); };
      __m512i sums[4];
#pragma GCC unroll 4
      for (size_t i = 0; i < 4; ++i) {
        const __m512i bytes = _mm512_maskz_loadu_epi8(
            inputs, strip.in + row(i) * strip.in_stride + group.first_input * channels);
        sums[i] = _mm512_set1_epi32(kHalf);
        for (size_t pair = 0; pair < kPairs; ++pair) {
          sums[i] = _mm512_dpwssd_epi32(
              sums[i], _mm512_maskz_permutexvar_epi8(kLowBytes, picks[pair], bytes), weights[pair]);
        }
      }
      const __m512i rows = _mm512_permutexvar_epi32(by_vector, to_bytes(sums));
      const __m128i each[4] = {_mm512_castsi512_si128(rows), _mm512_extracti32x4_epi32(rows, 1),
                               _mm512_extracti32x4_epi32(rows, 2),
                               _mm512_extracti32x4_epi32(rows, 3)};
#pragma GCC unroll 4
      for (size_t i = 0; i < 4; ++i)
        _mm_mask_storeu_epi8(strip.out + row(i) * strip.out_stride + x * channels, samples,
                             each[i]);
    }
  }
}

// A filter whose taps or inputs do not fit in registers goes to the AVX2 kernel.
void blend_columns(const Strip& strip, const Taps& taps, size_t channels) {
  constexpr std::array kByPairs{blend_columns_by<1>, blend_columns_by<2>, blend_columns_by<3>,
                                blend_columns_by<4>, blend_columns_by<5>, blend_columns_by<6>};
  if (taps.count > 2 * kByPairs.size()) return avx2_blend_columns(strip, taps, channels);
  for (size_t x = 0; x < taps.outputs; x += 16 / channels) {
    if (group_at(x, taps, channels).inputs * channels > sizeof(__m512i))
      return avx2_blend_columns(strip, taps, channels);
  }
  kByPairs[(taps.count - 1) / 2](strip, taps, channels);
}

FASTREAD_AVX512 void blend_rows(const uint8_t* in, size_t stride, std::span<const int16_t> weights,
                                MutableBytes out) {
  if (out.size() < 64) return avx2_blend_rows(in, stride, weights, out);
  const __m512i zero = _mm512_setzero_si512();
  for (size_t done = 0; done < out.size(); done += 64) {
    const size_t at = std::min(done, out.size() - 64);  // The last vector overlaps the one before.
    const __m512i half = _mm512_set1_epi32(kHalf);
    __m512i sums[4] = {half, half, half, half};
    const auto add = [&](__m512i upper, __m512i lower, __m512i pair) FASTREAD_AVX512 {
      const __m512i low = _mm512_unpacklo_epi8(upper, lower);
      const __m512i high = _mm512_unpackhi_epi8(upper, lower);
      sums[0] = _mm512_dpwssd_epi32(sums[0], _mm512_unpacklo_epi8(low, zero), pair);
      sums[1] = _mm512_dpwssd_epi32(sums[1], _mm512_unpackhi_epi8(low, zero), pair);
      sums[2] = _mm512_dpwssd_epi32(sums[2], _mm512_unpacklo_epi8(high, zero), pair);
      sums[3] = _mm512_dpwssd_epi32(sums[3], _mm512_unpackhi_epi8(high, zero), pair);
    };
    const uint8_t* from = in + at;
    size_t row = 0;
    for (; row + 1 < weights.size(); row += 2) {
      add(_mm512_loadu_si512(from + row * stride), _mm512_loadu_si512(from + (row + 1) * stride),
          _mm512_set1_epi32(load<int32_t>(reinterpret_cast<const uint8_t*>(&weights[row]))));
    }
    if (row < weights.size())
      add(_mm512_loadu_si512(from + row * stride), zero, _mm512_set1_epi16(weights[row]));
    _mm512_storeu_si512(&out[at], to_bytes(sums));
  }
}

}  // namespace

Kernels with_avx512_resizing(Kernels set) {
  set.blend_rows = blend_rows;
  set.blend_columns = blend_columns;
  return set;
}

}  // namespace fastread
// NOLINTEND(modernize-avoid-c-arrays)
