// Runs the operations of an Augmentation.
#pragma once

#include "image/augment/augmentation.h"
#include "image/augment/canvas.h"

namespace fastread {

// Changes the canvas by each operation in turn. Only warps change alpha, and they put `fill` where
// the image has moved away. Operations that need colour leave a gray image as it is.
void run_operations(std::span<const Operation> operations, uint8_t fill, Canvas& canvas);

}  // namespace fastread
