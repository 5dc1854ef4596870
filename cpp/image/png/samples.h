// Turning a PNG's unfiltered rows into pixels.
#pragma once

#include "image/pixels/pixels.h"
#include "kernels/kernels.h"

namespace fastread {

// How the rows of a PNG hold its pixels.
struct PngSamples {
  using Color = std::array<uint8_t, 4>;  // RGBA

  size_t bits = 8;       // In a sample.
  size_t per_pixel = 1;  // 1 to 4, for gray or an index, gray and alpha, RGB, and RGBA.
  // If not null, the one sample of a pixel is an index into these. Samples of under 8 bits need
  // them.
  const std::array<Color, 256>* colors = nullptr;

  size_t bytes_of(size_t pixels) const { return ceil_div(pixels * per_pixel * bits, 8); }
};

// Writes row `y` of `out` from the whole stored `row`. Alpha is dropped and gray is repeated as
// `out` needs, but colour is not made gray, and only `colors` can add alpha. `out` must be in an
// arena, with its rows written from the top down. Any thread may call this.
void write_row(const uint8_t* row, const PngSamples& samples, const Pixels& out, size_t y,
               const Kernels& set);

}  // namespace fastread
