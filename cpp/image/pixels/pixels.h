// Sizes, regions and views of pixels. All are plain values; the pixels themselves belong to an
// Arena, and so to one thread.
#pragma once

#include "base/arena.h"

namespace fastread {

struct Size {
  size_t width = 0;
  size_t height = 0;
  bool operator==(const Size&) const = default;
};

// Whole pixels: columns [left, right) of rows [top, bottom).
struct Region {
  size_t left = 0;
  size_t top = 0;
  size_t right = 0;
  size_t bottom = 0;

  size_t width() const { return right - left; }
  size_t height() const { return bottom - top; }
};

// A view of a region of an image, as interleaved gray, RGB or RGBA samples.
struct Pixels {
  uint8_t* data = nullptr;
  Region region;
  size_t channels = 0;
  size_t stride = 0;  // Bytes from one row to the next.
  bool wide = false;  // Samples are big-endian 16 bits, and `channels` counts bytes.

  // Allocates uninitialised pixels, with no gaps between rows.
  static Pixels take(Region region, size_t channels, Arena& arena) {
    const size_t stride = region.width() * channels;
    return {arena.take<uint8_t>(stride * region.height()).data(), region, channels, stride};
  }
  // The pixel at (x, y), counted in the whole image rather than in `region`.
  uint8_t* at(size_t x, size_t y) const {
    return data + (y - region.top) * stride + (x - region.left) * channels;
  }

  // A view of a part of the region.
  Pixels part(Region of) const { return {at(of.left, of.top), of, channels, stride, wide}; }

  // The number of samples in one pixel.
  size_t samples() const { return wide ? channels / 2 : channels; }
  // Sample `i`, counting from the first of `pixel`.
  uint32_t sample(const uint8_t* pixel, size_t i) const {
    return wide ? uint32_t{pixel[2 * i]} << 8 | pixel[2 * i + 1] : pixel[i];
  }
  void set_sample(uint8_t* pixel, size_t i, uint32_t value) const {
    if (wide) pixel[2 * i] = static_cast<uint8_t>(value >> 8);
    pixel[wide ? 2 * i + 1 : i] = static_cast<uint8_t>(value);
  }
};

}  // namespace fastread
