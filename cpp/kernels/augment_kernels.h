// The hot loops of augmentation. Every set gives the same bits, and no kernel leaves the ranges
// that it is given. Kernels keep no state, so any thread may call them.
#pragma once

#include <algorithm>

#include "kernels/kernels.h"

namespace fastread {

// What each 8-bit level becomes.
using LevelTable = std::array<uint8_t, 256>;

// The three planes of `count` pixels, which must not overlap. The caller owns them.
struct RgbPlanes {
  uint8_t* red = nullptr;
  uint8_t* green = nullptr;
  uint8_t* blue = nullptr;
  size_t count = 0;
};

// Planes made ready for bilinear sampling, so that one load fetches a point's four neighbours.
// Each plane has height + 1 rows of width + 2 entries. Entry (x, y) has pixel (x - 1, y - 1) in its
// low byte and pixel (x - 1, y) in its high byte, where pixels past an edge repeat the edge. The
// caller owns the entries.
struct PairedPlanes {
  const uint16_t* entries = nullptr;
  size_t width = 0;
  size_t height = 0;
  size_t channels = 0;

  size_t stride() const { return width + 2; }
  size_t plane_size() const { return stride() * (height + 1); }
};

// The points (x + i * step_x, y + i * step_y), in pixels whose corners are whole numbers.
struct PointsOnLine {
  double x = 0;
  double y = 0;
  double step_x = 0;
  double step_y = 0;
};

// The sum of the weights that AugmentKernels::convolve takes.
inline constexpr int kWeightOfAll = 1 << 14;

// A larger factor of extrapolate() would give the same levels, and could overflow.
inline constexpr float kLargestFactor = 256;

// Gives `from` at factor 0 and `to` at factor 1, rounded down and clamped, as Pillow's blend does.
inline int32_t extrapolate(int32_t from, int32_t to, float factor) {
  const float level = static_cast<float>(from) + factor * static_cast<float>(to - from);
  return std::clamp(static_cast<int32_t>(level), 0, 255);
}

struct AugmentKernels {
  void (*look_up)(const LevelTable& table, MutableBytes levels);
  // The lowest and the highest level.
  std::array<uint8_t, 2> (*level_range)(Bytes levels);

  // Luma is the gray level of ITU-R BT.601, rounded as Pillow does.
  uint64_t (*sum_luma)(RgbPlanes planes);
  void (*to_luma)(RgbPlanes planes);
  // Extrapolates from each pixel's luma to its colour.
  void (*saturate)(RgbPlanes planes, float factor);
  // Adds `shift` to each hue, with the rounding of Pillow's 8-bit HSV.
  void (*shift_hue)(RgbPlanes planes, uint8_t shift);

  // Extrapolates from the smoothed 3x3 neighbourhood of each in[i] to in[i]. It reads stride + 1
  // bytes to either side of those.
  void (*sharpen)(const uint8_t* in, size_t stride, float factor, MutableBytes out);

  // Turn levels into fine levels, which have 6 bits of fraction, and round them back.
  void (*to_fine_levels)(Bytes in, int16_t* out);
  void (*from_fine_levels)(const int16_t* in, MutableBytes out);
  // A symmetric filter on fine levels: out[i] is the mean of in[i - k * stride] and
  // in[i + k * stride], weighted by weights[k]. No weight is negative, and they add up to
  // kWeightOfAll.
  void (*convolve)(const int16_t* in, size_t stride, std::span<const int16_t> weights,
                   std::span<int16_t> out);

  // Writes one entry of PairedPlanes for each byte of `upper`.
  void (*pair_rows)(Bytes upper, const uint8_t* lower, uint16_t* out);
  // Interpolates at `count` points, which must lie within the image, and rounds down. Channel c
  // goes to out + c * plane_stride.
  void (*sample_line)(PairedPlanes in, PointsOnLine points, size_t count, uint8_t* out,
                      size_t plane_stride);

  // Draws from the standard normal distribution. out[i] depends only on `key` and i.
  void (*draw_normals)(uint64_t key, std::span<float> out);
  // Adds noise[i] * scale to each level, rounded and clamped.
  void (*add_noise)(const float* noise, float scale, MutableBytes levels);

  // Undoes Kernels::split_channels.
  void (*join_channels)(Bytes in, size_t channels, uint8_t* out);
};

// The kernels for the same instruction set as `set`.
const AugmentKernels& augment_kernels(const Kernels& set);

}  // namespace fastread
