#include <immintrin.h>

#include "kernels/jpeg_x86.h"

#define FASTREAD_TARGET FASTREAD_AVX512
#define FASTREAD_OP(name) _mm512_##name

namespace fastread {
namespace {

using Vector = __m512i;

FASTREAD_AVX512 Vector load_vector(const void* at) { return _mm512_loadu_si512(at); }

FASTREAD_AVX512 Vector load_widened(const uint8_t* at) {
  return _mm512_cvtepu8_epi16(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(at)));
}

// Gives row y of all four blocks in rows[y], times its quantizers.
FASTREAD_AVX512 inline void load_block_rows(std::array<const int16_t*, 4> blocks,
                                            const uint16_t* quantizers, Vector* rows) {
#pragma GCC unroll 2
  for (size_t at = 0; at < 64; at += 32, rows += 4) {
    const auto half = [&](size_t block) FASTREAD_AVX512 {
      return _mm512_mullo_epi16(load_vector(blocks[block] + at), load_vector(quantizers + at));
    };
    const Vector a = _mm512_shuffle_i64x2(half(0), half(1), 0x44);
    const Vector b = _mm512_shuffle_i64x2(half(2), half(3), 0x44);
    const Vector c = _mm512_shuffle_i64x2(half(0), half(1), 0xee);
    const Vector d = _mm512_shuffle_i64x2(half(2), half(3), 0xee);
    rows[0] = _mm512_shuffle_i64x2(a, b, 0x88);
    rows[1] = _mm512_shuffle_i64x2(a, b, 0xdd);
    rows[2] = _mm512_shuffle_i64x2(c, d, 0x88);
    rows[3] = _mm512_shuffle_i64x2(c, d, 0xdd);
  }
}

// Each lane has two rows of one block.
FASTREAD_AVX512 void store_row_pair(Vector rows, uint8_t* out, size_t stride) {
  rows = _mm512_permutexvar_epi64(_mm512_set_epi64(7, 5, 3, 1, 6, 4, 2, 0), rows);
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(out), _mm512_castsi512_si256(rows));
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(out + stride), _mm512_extracti64x4_epi64(rows, 1));
}

// For each byte of 64 pixels: its pixel's number, plus 64 if it is green.
constexpr auto kSources = [] {
  std::array<uint8_t, 192> sources{};
  for (size_t at = 0; at < sources.size(); ++at)
    sources[at] = static_cast<uint8_t>(at / 3 + (at % 3 == 1 ? 64 : 0));
  return sources;
}();

FASTREAD_AVX512 inline void store_rgb(Vector red, Vector green, Vector blue, uint8_t* out) {
  constexpr uint64_t kEveryThird = 0x9249249249249249;
#pragma GCC unroll 3
  for (size_t third = 0; third < 3; ++third) {
    const Vector sources = load_vector(&kSources[64 * third]);
    _mm512_storeu_si512(out + 64 * third,
                        _mm512_mask_permutexvar_epi8(_mm512_permutex2var_epi8(red, sources, green),
                                                     kEveryThird << (2 - third), sources, blue));
  }
}

FASTREAD_AVX512 uint8_t* unstuff(Bytes& in, uint8_t* out) {
  const uint8_t* from = in.data();
  uint64_t starts_stuffed = 0;
  for (size_t left = in.size(); left > 64; left -= 64, from += 64) {
    const Vector bytes = load_vector(from);
    const Vector next = load_vector(from + 1);
    const uint64_t full = _mm512_cmpeq_epi8_mask(bytes, _mm512_set1_epi8(-1));
    if ((full & _mm512_test_epi8_mask(next, next)) != 0) break;
    const uint64_t kept = ~(full << 1 | starts_stuffed);
    _mm512_storeu_si512(out, _mm512_mask_compress_epi8(bytes, kept, bytes));
    out += std::popcount(kept);
    starts_stuffed = full >> 63;
  }
  in = in.subspan(static_cast<size_t>(from - in.data()) + starts_stuffed);
  return out;
}

}  // namespace
}  // namespace fastread

#include "kernels/jpeg_pixels_x86.h"

constinit const fastread::JpegKernels fastread::kAvx512JpegKernels{
    unstuff, avx512_decode_stretches, inverse_dct, double_chroma, rgb_from_ycbcr};
