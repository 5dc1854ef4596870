// Moves detection boxes as their image's pixels are moved. Any thread may call these.
#pragma once

#include <optional>

#include "image/open_image.h"

namespace fastread {

// Converts a box from fractions of the stored image to fractions of the upright image.
Box upright_box(Box stored, int orientation);

// Converts a box from fractions of the upright image to fractions of the result, clipped to the
// crop. Returns nothing if no area is left.
std::optional<Box> framed_box(Box upright, const Framing& framing);

// The smallest box around what the warps leave of `box`, in an image of `size`. Both boxes are in
// fractions. Returns nothing if no area is left.
std::optional<Box> warped_box(Box box, Size size, std::span<const Affine> warps);

}  // namespace fastread
