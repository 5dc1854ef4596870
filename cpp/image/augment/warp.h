// Moves the pixels of an image by an affine map.
#pragma once

#include "image/augment/canvas.h"
#include "image/pixels/affine.h"

namespace fastread {

// Pillow's bilinear Image.transform, with `map` taking the input to the output. A pixel whose
// centre comes from outside the image becomes `fill`. With four channels, the colours and `fill`
// are taken as multiplied by alpha while they move.
void warp(Canvas& canvas, const Affine& map, uint8_t fill);

}  // namespace fastread
