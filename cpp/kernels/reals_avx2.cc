// The AVX2 kernels for 16-bit floats and for mixup.
#include "kernels/avx2.h"
#include "kernels/plain_reals.h"

namespace fastread {
namespace {

// 16 elements. Which lane holds which element is up to the format.
struct Floats16 {
  __m256 first;
  __m256 second;
};

struct Halves {
  static uint16_t narrow(float value) { return half_from_float(value); }
  FASTREAD_AVX2 static Floats16 widen(const uint8_t* at) {
    const auto* halves = reinterpret_cast<const __m128i*>(at);
    return {_mm256_cvtph_ps(_mm_loadu_si128(halves)), _mm256_cvtph_ps(_mm_loadu_si128(halves + 1))};
  }
  // The inverse of widen().
  FASTREAD_AVX2 static __m256i pack(Floats16 values) {
    return _mm256_set_m128i(_mm256_cvtps_ph(values.second, _MM_FROUND_TO_NEAREST_INT),
                            _mm256_cvtps_ph(values.first, _MM_FROUND_TO_NEAREST_INT));
  }
  // For elements 0 to 7 in `first`, and 8 to 15 in `second`.
  FASTREAD_AVX2 static __m256i pack_in_order(Floats16 values) { return pack(values); }
};

// The methods are as in Halves. A NaN stays one only if its lower 16 bits are zero, as they are
// after arithmetic on bfloat16 values.
struct Bfloats {
  static uint16_t narrow(float value) { return bfloat_from_float(value); }
  // Even elements go to `first` and odd ones to `second`, which needs no shuffle.
  FASTREAD_AVX2 static Floats16 widen(const uint8_t* at) {
    const __m256i both = load32(at);
    return {_mm256_castsi256_ps(_mm256_slli_epi32(both, 16)),
            _mm256_castsi256_ps(_mm256_and_si256(both, _mm256_set1_epi32(-0x10000)))};
  }
  FASTREAD_AVX2 static __m256i pack(Floats16 values) {
    return _mm256_blend_epi16(_mm256_srli_epi32(rounded(values.first), 16), rounded(values.second),
                              0xaa);
  }
  FASTREAD_AVX2 static __m256i pack_in_order(Floats16 values) {
    const __m256i packed = _mm256_packus_epi32(_mm256_srli_epi32(rounded(values.first), 16),
                                               _mm256_srli_epi32(rounded(values.second), 16));
    return _mm256_permute4x64_epi64(packed, 0xd8);
  }

  // Leaves the bfloat16 in the upper half of each lane.
  FASTREAD_AVX2 static __m256i rounded(__m256 values) {
    const __m256i bits = _mm256_castps_si256(values);
    const __m256i odd = _mm256_and_si256(_mm256_srli_epi32(bits, 16), _mm256_set1_epi32(1));
    return _mm256_add_epi32(_mm256_add_epi32(bits, _mm256_set1_epi32(0x7fff)), odd);
  }
};

FASTREAD_AVX2 __m256 scaled_bytes(const uint8_t* at, Scaling scaling, size_t phase) {
  const __m256 values = _mm256_cvtepi32_ps(
      _mm256_cvtepu8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(at))));
  if (scaling.period == 0) return values;
  return _mm256_div_ps(_mm256_sub_ps(values, _mm256_loadu_ps(scaling.mean + phase)),
                       _mm256_loadu_ps(scaling.std + phase));
}

template <typename Format>
FASTREAD_AVX2 void narrow_from_bytes(Bytes in, uint16_t* out, Scaling scaling, bool stream) {
  size_t i = elements_before_line(out, in.size());
  plain_narrow_from_bytes<Format::narrow>(in, out, scaling, 0, i);
  for (size_t phase = scaling.period == 0 ? 0 : i % scaling.period; i + 16 <= in.size(); i += 16) {
    const __m256i packed = Format::pack_in_order(
        {scaled_bytes(&in[i], scaling, phase), scaled_bytes(&in[i + 8], scaling, phase + 8)});
    auto* to = reinterpret_cast<__m256i*>(out + i);
    stream ? _mm256_stream_si256(to, packed) : _mm256_store_si256(to, packed);
    phase += 16;
    if (phase >= scaling.period) phase -= scaling.period;
  }
  plain_narrow_from_bytes<Format::narrow>(in, out, scaling, i, in.size());
}

FASTREAD_AVX2 Floats16 weighted_sum(Floats16 x, __m256 x_weight, Floats16 y, __m256 y_weight) {
  return {_mm256_add_ps(_mm256_mul_ps(x_weight, x.first), _mm256_mul_ps(y_weight, y.first)),
          _mm256_add_ps(_mm256_mul_ps(x_weight, x.second), _mm256_mul_ps(y_weight, y.second))};
}

// Mixes whole vectors, and returns how many elements those have.
template <typename Format>
FASTREAD_AVX2 size_t mix_narrow(uint8_t* a, uint8_t* b, size_t count, float own_share) {
  const __m256 own = _mm256_set1_ps(own_share);
  const __m256 other = _mm256_set1_ps(1 - own_share);
  for (size_t at = 0; at + 32 <= 2 * count; at += 32) {
    const Floats16 x = Format::widen(a + at);
    const Floats16 y = Format::widen(b + at);
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(a + at),
                        Format::pack(weighted_sum(x, own, y, other)));
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(b + at),
                        Format::pack(weighted_sum(y, own, x, other)));
  }
  return count / 16 * 16;
}

}  // namespace

FASTREAD_AVX2 void avx2_halves_from_bytes(Bytes in, uint16_t* out, Scaling scaling, bool stream) {
  narrow_from_bytes<Halves>(in, out, scaling, stream);
}

FASTREAD_AVX2 void avx2_bfloats_from_bytes(Bytes in, uint16_t* out, Scaling scaling, bool stream) {
  narrow_from_bytes<Bfloats>(in, out, scaling, stream);
}

[[gnu::flatten]] FASTREAD_AVX2 void avx2_bfloats_from_floats(std::span<const float> in,
                                                             uint16_t* out) {
  for (size_t i = 0; i < in.size(); ++i) out[i] = bfloat_from_float(in[i]);
}

[[gnu::flatten]] FASTREAD_AVX2 void avx2_mix_pair(DType dtype, uint8_t* a, uint8_t* b, size_t count,
                                                  float own) {
  const size_t done = dtype == DType::kFloat16    ? mix_narrow<Halves>(a, b, count, own)
                      : dtype == DType::kBfloat16 ? mix_narrow<Bfloats>(a, b, count, own)
                                                  : 0;
  plain_mix_pair(dtype, a + 2 * done, b + 2 * done, count - done, own);
}

}  // namespace fastread
