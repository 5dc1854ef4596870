// Chooses the crop of an image, its flip, and its place in the result. These are pure functions,
// and their random draws never change between releases.
#pragma once

#include <array>

#include "image/pixels/pixels.h"

namespace fastread {

// An interval of one axis, as fractions of the axis's length.
struct Interval {
  double begin = 0;
  double end = 1;
};

// A rectangle in fractions of the upright image, so the same box fits any resolution.
struct Box {
  Interval x;
  Interval y;
};

using Range = std::array<double, 2>;

// The centred box with the aspect ratio of `out`. Its sides are `fraction` of the largest that fit.
Box center_box(Size image, Size out, double fraction);

// A random crop, keyed by `draws`. The area is uniform and the aspect ratio log-uniform, and both
// are drawn again if the box does not fit. After ten tries, the result is the largest centred box
// of an allowed aspect ratio.
Box random_box(Size image, Range area, Range aspect, uint64_t draws);

// Mirrors, and then perhaps a transposition. Only a square can be transposed.
struct Flip {
  bool x = false;
  bool y = false;
  bool transposed = false;
};

// Each of the eight is equally likely.
Flip random_flip(uint64_t draws);

// The size at which the shorter side is `side`, rounded as torchvision's Resize does.
Size with_shorter_side(Size image, size_t side);

// One of `least`, `least + step` and so on up to `most`.
size_t random_side(size_t least, size_t most, size_t step, uint64_t draws);

// The top left corner of a window on an image, in whole pixels. It may lie outside the image.
struct Corner {
  int64_t x = 0;
  int64_t y = 0;
};

// Rounded as torchvision's CenterCrop does.
Corner center_corner(Size image, Size window);

// A corner at multiples of `step`, drawn as torchvision's RandomCrop does with pad_if_needed.
Corner random_corner(Size image, Size window, size_t padding, size_t step, uint64_t draws);

// A part of an image, and where that part lies in the result.
struct Cut {
  Box box;
  Region place;
};

// What a window shows of an image. A window that would miss the image is moved until it does not.
Cut cut_window(Size image, Size window, Corner corner);

// Where the whole image lies in `out`, when it is scaled to fit and centred.
Region fitted_region(Size image, Size out);

// Where a run starts, in a clip that has `spare` more frames than the run.
size_t random_first_frame(size_t spare, uint64_t draws);

// The keys of further draws, from the key of an image's own.
uint64_t augmentation_key(uint64_t draws);
uint64_t copy_key(uint64_t draws, size_t copies, size_t copy);

}  // namespace fastread
