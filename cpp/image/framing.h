// How one image is cropped, resized, flipped and padded. These are plain values.
#pragma once

#include <optional>

#include "image/pixels/affine.h"
#include "image/pixels/alpha.h"
#include "image/resize.h"

namespace fastread {

// In terms of the upright image, that is, after its EXIF orientation has been applied.
struct Framing {
  Box box;       // The crop.
  Size size;     // The size of the result.
  Region place;  // Where the crop goes in the result, before any flip.
  Flip flip = {};
  Filter filter = Filter::kBilinear;
  size_t channels = 3;
  uint8_t fill = 0;                           // The level of the padding around `place`.
  std::optional<Background> background = {};  // The colour behind transparent pixels.
  // Resizes across and then down, as Pillow does. That is slower, and rounds as Pillow does.
  bool across_first = false;

  bool pads() const { return Size{place.width(), place.height()} != size; }
  // Where the crop is in the result, after any flip.
  Region flipped_place() const;
  // From pixels of the upright image, which has that size, to pixels of the result.
  Affine matrix(Size upright) const;
};

// A Framing, restated along the axes of the stored image.
struct Placement {
  Axis across;
  Axis down;
  Region place;  // Where the crop goes in the result, after any flip.
  bool transposed;

  // Where the result of stored column `x` and row `y` goes, in pixels from the start of a result
  // that is `width` wide.
  size_t offset(size_t x, size_t y, size_t width) const {
    return (place.top + (transposed ? x : y)) * width + place.left + (transposed ? y : x);
  }
};

// `orientation` is the EXIF orientation that makes the stored image upright.
Placement placement_of(const Framing& framing, Size upright, int orientation);

}  // namespace fastread
