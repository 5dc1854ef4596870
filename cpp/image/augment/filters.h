// The operations that blend a pixel with its neighbours. They leave alpha as it is.
#pragma once

#include "image/augment/canvas.h"

namespace fastread {

// Pillow's ImageEnhance.Sharpness, which leaves the outermost pixels as they are.
void sharpen(Canvas& canvas, float factor);

// A Gaussian that is cut off at ceil(3 * sigma). The image is mirrored about its outermost pixels,
// as often as the kernel's width takes. The sums are in fixed point, so a level may be off by one.
void blur(Canvas& canvas, double sigma);

}  // namespace fastread
