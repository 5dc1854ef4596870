// Moves a mask as the geometric steps move its image. Any thread may call it with its own arena.
#pragma once

#include "image/pixels/affine.h"
#include "image/pixels/pixels.h"

namespace fastread {

// Applies the warps in order, by nearest neighbour. What any of them moves out of the image is
// lost, and `fill` takes its place. The result lies in the arena, or is `classes` itself.
std::span<const int32_t> warped_classes(std::span<const int32_t> classes, Size size,
                                        std::span<const Affine> warps, int32_t fill, Arena& arena);

}  // namespace fastread
