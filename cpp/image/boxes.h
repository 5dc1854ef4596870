// Detection boxes, moved as their image's pixels are.
#pragma once

#include <optional>

#include "image/open_image.h"

namespace fastread {

// From fractions of the stored image to fractions of the upright one.
Box upright_box(Box stored, int orientation);

// From fractions of the upright image to fractions of the result, clipped to what is shown of the
// image. Nothing if no area is left.
std::optional<Box> framed_box(Box upright, const Framing& framing);

}  // namespace fastread
