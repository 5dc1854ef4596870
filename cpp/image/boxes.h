// Moves detection boxes as their image's pixels are moved. Any thread may call these.
#pragma once

#include <optional>

#include "image/open_image.h"

namespace fastread {

// Converts a box from fractions of the stored image to fractions of the upright image.
Box upright_box(Box stored, int orientation);

// Converts a box from fractions of the upright image to fractions of the result: clipped to the
// crop, and then the smallest box around what the warps leave. Returns nothing if no area is left.
//
// With `keep_empty`, a box that has no area within the image to begin with is returned, unless the
// crop or a warp leaves its place out.
std::optional<Box> moved_box(Box upright, const Framing& framing, std::span<const Affine> warps,
                             bool keep_empty);

}  // namespace fastread
