#include "kernels/avx2.h"
#include "kernels/jpeg_x86.h"

#define FASTREAD_TARGET FASTREAD_AVX2
#define FASTREAD_OP(name) _mm256_##name

namespace fastread {
namespace {

using Vector = __m256i;

FASTREAD_AVX2 Vector load_vector(const uint8_t* at) { return load32(at); }

FASTREAD_AVX2 Vector load_widened(const uint8_t* at) {
  return _mm256_cvtepu8_epi16(_mm_loadu_si128(reinterpret_cast<const __m128i*>(at)));
}

// Gives row y of both blocks in rows[y], times its quantizers.
FASTREAD_AVX2 inline void load_block_rows(std::array<const int16_t*, 2> blocks,
                                          const uint16_t* quantizers, Vector* rows) {
#pragma GCC unroll 8
  for (size_t y = 0; y < 8; ++y) {
    const auto* const steps = reinterpret_cast<const __m128i*>(quantizers) + y;
    rows[y] =
        _mm256_mullo_epi16(_mm256_loadu2_m128i(reinterpret_cast<const __m128i*>(blocks[1]) + y,
                                               reinterpret_cast<const __m128i*>(blocks[0]) + y),
                           _mm256_broadcastsi128_si256(_mm_loadu_si128(steps)));
  }
}

// Each lane has two rows of one block.
FASTREAD_AVX2 void store_row_pair(Vector rows, uint8_t* out, size_t stride) {
  _mm256_storeu2_m128i(reinterpret_cast<__m128i*>(out + stride), reinterpret_cast<__m128i*>(out),
                       _mm256_permute4x64_epi64(rows, 0xd8));
}

// For each third of 16 pixels and each channel: the shuffle that puts its samples in their places.
constexpr auto kSpread = [] {
  std::array<std::array<std::array<int8_t, 32>, 3>, 3> shuffles{};
  for (size_t third = 0; third < 3; ++third) {
    for (size_t channel = 0; channel < 3; ++channel) {
      for (size_t i = 0; i < 32; ++i) {
        const size_t at = 16 * third + i % 16;
        shuffles[third][channel][i] = at % 3 == channel ? static_cast<int8_t>(at / 3) : int8_t{-1};
      }
    }
  }
  return shuffles;
}();

FASTREAD_AVX2 inline void store_rgb(Vector red, Vector green, Vector blue, uint8_t* out) {
  auto* to = reinterpret_cast<__m128i*>(out);
  for (const auto& spread : kSpread) {
    _mm256_storeu2_m128i(to + 3, to,
                         _mm256_shuffle_epi8(red, load32(spread[0].data())) |
                             _mm256_shuffle_epi8(green, load32(spread[1].data())) |
                             _mm256_shuffle_epi8(blue, load32(spread[2].data())));
    ++to;
  }
}

}  // namespace
}  // namespace fastread

#include "kernels/jpeg_pixels_x86.h"

constinit const fastread::JpegKernels fastread::kAvx2JpegKernels{
    .inverse_dct = inverse_dct, .double_chroma = double_chroma, .rgb_from_ycbcr = rgb_from_ycbcr};
