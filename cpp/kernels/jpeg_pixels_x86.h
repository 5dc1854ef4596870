// The kernels from a JPEG's coefficients to its pixels, for vectors of any width. Nearly all their
// work stays within 128-bit lanes. The file that includes this one first defines:
//
//   Vector, FASTREAD_TARGET  the type of a vector, and the attribute of functions that use it
//   FASTREAD_OP(name)        the intrinsic of that name, at that width
//   load_vector, load_widened, load_block_rows, store_row_pair and store_rgb
#pragma once

#include "kernels/jpeg_x86.h"

// NOLINTBEGIN(modernize-avoid-c-arrays): std::array drops the attributes of a vector type.
namespace fastread {
// NOLINTNEXTLINE(misc-anonymous-namespace-in-header): each width needs functions of its own.
namespace {

constexpr size_t kBlocksAtOnce = sizeof(Vector) / 16;

// The sums of products of each pair of 16-bit numbers.
FASTREAD_TARGET inline Vector weigh(Vector pairs, int16_t first, int16_t second) {
  return FASTREAD_OP(madd_epi16)(
      pairs, FASTREAD_OP(set1_epi32)(static_cast<uint16_t>(first) + second * 65536));
}

// One pass of the IDCT, with 13-bit weights. `in` has the pairs of inputs (0, 4), (1, 5), (2, 6)
// and (3, 7).
template <int kShift, int kAdded>
[[gnu::always_inline]] FASTREAD_TARGET inline void transform(const Vector (&in)[4],
                                                             Vector (&out)[8]) {
  constexpr int16_t kOdd[4][4] = {{11363, 9633, 6437, 2260},
                                  {9633, -2259, -11362, -6436},
                                  {6437, -11362, 2261, 9633},
                                  {2260, -6436, 9633, -11363}};
  const Vector rounding = FASTREAD_OP(set1_epi32)((2 * kAdded + 1) << (kShift - 1));
  const Vector sum = FASTREAD_OP(add_epi32)(weigh(in[0], 8192, 8192), rounding);
  const Vector difference = FASTREAD_OP(add_epi32)(weigh(in[0], 8192, -8192), rounding);
  const Vector outer = weigh(in[2], 10703, 4433);
  const Vector inner = weigh(in[2], 4433, -10704);
  const Vector even[4] = {
      FASTREAD_OP(add_epi32)(sum, outer), FASTREAD_OP(add_epi32)(difference, inner),
      FASTREAD_OP(sub_epi32)(difference, inner), FASTREAD_OP(sub_epi32)(sum, outer)};
#pragma GCC unroll 4
  for (size_t i = 0; i < 4; ++i) {
    const Vector odd = FASTREAD_OP(add_epi32)(weigh(in[1], kOdd[i][0], kOdd[i][2]),
                                              weigh(in[3], kOdd[i][1], kOdd[i][3]));
    out[i] = FASTREAD_OP(srai_epi32)(FASTREAD_OP(add_epi32)(even[i], odd), kShift);
    out[7 - i] = FASTREAD_OP(srai_epi32)(FASTREAD_OP(sub_epi32)(even[i], odd), kShift);
  }
}

FASTREAD_TARGET inline Vector in_each_lane(uint64_t low, uint64_t high) {
  Vector lanes{};
  for (size_t i = 0; i < 2 * kBlocksAtOnce; ++i)
    lanes[i] = static_cast<int64_t>(i % 2 == 0 ? low : high);
  return lanes;
}

// The second pass for four rows, which have their numbers in the pairs that transform() takes.
[[gnu::always_inline]] FASTREAD_TARGET inline void finish_rows(const Vector* rows, uint8_t* out,
                                                               size_t stride) {
  const Vector a = FASTREAD_OP(unpacklo_epi32)(rows[0], rows[1]);
  const Vector b = FASTREAD_OP(unpacklo_epi32)(rows[2], rows[3]);
  const Vector c = FASTREAD_OP(unpackhi_epi32)(rows[0], rows[1]);
  const Vector d = FASTREAD_OP(unpackhi_epi32)(rows[2], rows[3]);
  Vector columns[8];
  transform<18, 128>({FASTREAD_OP(unpacklo_epi64)(a, b), FASTREAD_OP(unpackhi_epi64)(a, b),
                      FASTREAD_OP(unpacklo_epi64)(c, d), FASTREAD_OP(unpackhi_epi64)(c, d)},
                     columns);
  Vector halves[2];
#pragma GCC unroll 2
  for (size_t i = 0; i < 2; ++i) {
    const Vector* four = &columns[4 * i];
    const Vector bytes = FASTREAD_OP(packus_epi16)(FASTREAD_OP(packs_epi32)(four[0], four[1]),
                                                   FASTREAD_OP(packs_epi32)(four[2], four[3]));
    halves[i] =
        FASTREAD_OP(shuffle_epi8)(bytes, in_each_lane(0x0d0905010c080400, 0x0f0b07030e0a0602));
  }
  store_row_pair(FASTREAD_OP(unpacklo_epi32)(halves[0], halves[1]), out, stride);
  store_row_pair(FASTREAD_OP(unpackhi_epi32)(halves[0], halves[1]), out + 2 * stride, stride);
}

// Each 128-bit lane works on one block.
FASTREAD_TARGET inline bool inverse_dct(const BlockRun& given, const uint16_t* quantizers,
                                        uint8_t* out, size_t stride) {
  const BlockRun run = given;  // A local copy, which stores of bytes cannot change.
  // If the first pass stays within 15 bits, then so do its inputs, and nothing overflows.
  Vector too_large{};
  for (size_t done = 0; done < run.count; done += kBlocksAtOnce, out += 8 * kBlocksAtOnce) {
    std::array<const int16_t*, kBlocksAtOnce> blocks{};
    for (size_t i = 0; i < kBlocksAtOnce; ++i) {
      const size_t number = std::min(done + i, run.count - 1);
      blocks[i] = run.first[number / 2 * run.pair + number % 2 * run.second];
    }
    Vector rows[8];
    load_block_rows(blocks, quantizers, rows);
    Vector left[8];
    Vector right[8];
    transform<11, 0>({FASTREAD_OP(unpacklo_epi16)(rows[0], rows[4]),
                      FASTREAD_OP(unpacklo_epi16)(rows[1], rows[5]),
                      FASTREAD_OP(unpacklo_epi16)(rows[2], rows[6]),
                      FASTREAD_OP(unpacklo_epi16)(rows[3], rows[7])},
                     left);
    transform<11, 0>({FASTREAD_OP(unpackhi_epi16)(rows[0], rows[4]),
                      FASTREAD_OP(unpackhi_epi16)(rows[1], rows[5]),
                      FASTREAD_OP(unpackhi_epi16)(rows[2], rows[6]),
                      FASTREAD_OP(unpackhi_epi16)(rows[3], rows[7])},
                     right);
#pragma GCC unroll 8
    for (size_t y = 0; y < 8; ++y) {
      rows[y] = FASTREAD_OP(shuffle_epi8)(FASTREAD_OP(packs_epi32)(left[y], right[y]),
                                          in_each_lane(0x0b0a030209080100, 0x0f0e07060d0c0504));
      too_large |= FASTREAD_OP(abs_epi16)(rows[y]);
    }
    finish_rows(&rows[0], out, stride);
    finish_rows(&rows[4], out + 4 * stride, stride);
  }
  for (size_t i = 0; i < 2 * kBlocksAtOnce; ++i) {
    if ((static_cast<uint64_t>(too_large[i]) & 0xc000c000c000c000) != 0) return false;
  }
  return true;
}

FASTREAD_TARGET inline Vector three_to_one(Vector near, Vector far) {
  return FASTREAD_OP(add_epi16)(FASTREAD_OP(mullo_epi16)(near, FASTREAD_OP(set1_epi16)(3)), far);
}

FASTREAD_TARGET inline void double_chroma(const uint8_t* near, const uint8_t* far, size_t count,
                                          std::array<int16_t, 2> rounding, uint8_t* out) {
  for (size_t x = 0; x < count; x += sizeof(Vector) / 2) {
    const Vector own = three_to_one(load_widened(near + x), load_widened(far + x));
    Vector results[2];
#pragma GCC unroll 2
    for (size_t odd = 0; odd < 2; ++odd) {
      const Vector beside =
          three_to_one(load_widened(near - 1 + x + 2 * odd), load_widened(far - 1 + x + 2 * odd));
      results[odd] = FASTREAD_OP(srli_epi16)(
          FASTREAD_OP(add_epi16)(three_to_one(own, beside), FASTREAD_OP(set1_epi16)(rounding[odd])),
          4);
    }
    const Vector both = results[0] | FASTREAD_OP(slli_epi16)(results[1], 8);
    std::memcpy(out + 2 * x, &both, sizeof both);
  }
}

// In 16-bit numbers. Each weight is the fraction that is left of JFIF's beside a whole number.
[[gnu::always_inline]] FASTREAD_TARGET inline void rgb_of(Vector y, Vector cb, Vector cr,
                                                          Vector (&rgb)[3]) {
  cb = FASTREAD_OP(sub_epi16)(cb, FASTREAD_OP(set1_epi16)(128));
  cr = FASTREAD_OP(sub_epi16)(cr, FASTREAD_OP(set1_epi16)(128));
  const Vector red = FASTREAD_OP(mulhrs_epi16)(cr, FASTREAD_OP(set1_epi16)(13173));
  const Vector blue = FASTREAD_OP(mulhrs_epi16)(cb, FASTREAD_OP(set1_epi16)(25297));
  Vector green[2] = {FASTREAD_OP(unpacklo_epi16)(cb, cr), FASTREAD_OP(unpackhi_epi16)(cb, cr)};
  for (Vector& half : green) {
    half = FASTREAD_OP(srai_epi32)(
        FASTREAD_OP(add_epi32)(weigh(half, -22554, 18734), FASTREAD_OP(set1_epi32)(32768)), 16);
  }
  rgb[0] = FASTREAD_OP(add_epi16)(FASTREAD_OP(add_epi16)(y, cr), red);
  rgb[1] = FASTREAD_OP(add_epi16)(FASTREAD_OP(sub_epi16)(y, cr),
                                  FASTREAD_OP(packs_epi32)(green[0], green[1]));
  rgb[2] = FASTREAD_OP(add_epi16)(FASTREAD_OP(add_epi16)(y, cb), blue);
}

FASTREAD_TARGET inline void rgb_from_ycbcr(std::array<const uint8_t*, 3> in, size_t count,
                                           uint8_t* out) {
  const Vector zero{};
  const auto [y_row, cb_row, cr_row] = in;
  for (size_t x = 0; x < count; x += sizeof(Vector)) {
    const Vector y = load_vector(y_row + x);
    const Vector cb = load_vector(cb_row + x);
    const Vector cr = load_vector(cr_row + x);
    Vector low[3];
    Vector high[3];
    rgb_of(FASTREAD_OP(unpacklo_epi8)(y, zero), FASTREAD_OP(unpacklo_epi8)(cb, zero),
           FASTREAD_OP(unpacklo_epi8)(cr, zero), low);
    rgb_of(FASTREAD_OP(unpackhi_epi8)(y, zero), FASTREAD_OP(unpackhi_epi8)(cb, zero),
           FASTREAD_OP(unpackhi_epi8)(cr, zero), high);
    store_rgb(FASTREAD_OP(packus_epi16)(low[0], high[0]),
              FASTREAD_OP(packus_epi16)(low[1], high[1]),
              FASTREAD_OP(packus_epi16)(low[2], high[2]), out + 3 * x);
  }
}

}  // namespace
}  // namespace fastread
// NOLINTEND(modernize-avoid-c-arrays)
