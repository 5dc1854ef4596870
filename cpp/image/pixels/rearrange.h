// Copies pixels into another layout. Each result lies in the arena, or is the input itself. Any
// thread may call these with its own arena.
#pragma once

#include "image/pixels/pixels.h"

namespace fastread {

// `region` of the pixels, as gray, RGB or RGBA. As in Pillow, gray is ITU-R 601 luma and alpha is
// dropped, not blended.
Pixels with_channels(const Pixels& in, Region region, size_t channels, Arena& arena);

Pixels transposed(const Pixels& in, Arena& arena);

// A copy of `region` of the pixels.
Pixels copied(const Pixels& in, Region region, Arena& arena);

// How to lay pixels on a larger image.
struct Inset {
  Size size;
  Region place;      // Where the pixels go.
  uint8_t fill = 0;  // The level everywhere else.
  bool reverse_x = false;
  bool reverse_y = false;
};

// A new image with no gaps between its rows. It reads no byte outside `in`.
Pixels placed(const Pixels& in, const Inset& inset, Arena& arena);

// Whether placed() would give the same bytes as `in` has.
bool is_placed(const Pixels& in, const Inset& inset);

}  // namespace fastread
