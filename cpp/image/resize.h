// Resizing with Pillow's filters, one axis after the other. Weights and results lie in the arena.
// Any thread may call these with its own arena.
#pragma once

#include "image/crop.h"
#include "kernels/kernels.h"

namespace fastread {

enum class Filter : uint8_t { kNearest, kBilinear, kBicubic };

// How one axis of the stored image becomes one axis of the result.
struct Axis {
  size_t stored = 0;      // The length of the stored axis, in pixels.
  Interval shown;         // The part that the crop keeps.
  size_t out = 0;         // The length of the result, in pixels.
  bool mirrored = false;  // `shown` is measured from the stored axis's far end.
  bool flipped = false;   // The result is written backwards.

  // Stored pixels for each pixel of the result.
  double scale() const {
    return (shown.end - shown.begin) * static_cast<double>(stored) / static_cast<double>(out);
  }
  // Whether the result is a run of stored pixels, which need no filter.
  bool on_whole_pixels() const;
  // For such a run: its lowest stored pixel, and whether the result has it backwards.
  size_t first_pixel() const;
  bool reversed() const { return mirrored != flipped; }
};

// The weights for one axis, and the pixels [begin, end) that they cover.
struct AxisFilter {
  // Pixels are counted in the image as decoded at 1/`shrink`. Like Pillow's resize with a box, the
  // filter reaches a little outside the crop.
  AxisFilter(const Axis& axis, size_t shrink, Filter filter, Arena& arena, bool deep = false);

  // The weights of result `i` before they were rounded. Only a `deep` filter keeps them.
  std::span<const double> exact_weights(size_t i) const {
    return unrounded.subspan(i * taps.count, taps.count);
  }

  Taps taps;  // taps.first counts from `begin`.
  size_t begin = SIZE_MAX;
  size_t end = 0;
  bool copies = true;  // Whether result i is simply pixel begin + i.
  std::span<double> unrounded;
};

// `in` must cover both filters. The result may be a view of `in`.
Pixels resize(const Pixels& in, const AxisFilter& across, const AxisFilter& down, Arena& arena);

// As resize(), with the two passes in the other order.
Pixels resize_across_first(const Pixels& in, const AxisFilter& across, const AxisFilter& down,
                           Arena& arena);

}  // namespace fastread
