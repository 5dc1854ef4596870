// The geometry of the eight EXIF orientations.
#pragma once

#include <array>
#include <cstddef>

#include "image/pixels/pixels.h"

namespace fastread {

// How the upright image comes from the stored one: a transposition first, and then mirrors.
struct Turn {
  bool transposed;
  bool mirrored_x;
  bool mirrored_y;
};
inline constexpr auto kTurns = std::to_array<Turn>({{false, false, false},
                                                    {false, true, false},
                                                    {false, true, true},
                                                    {false, false, true},
                                                    {true, false, false},
                                                    {true, true, false},
                                                    {true, true, true},
                                                    {true, false, true}});

inline Turn turn_of(int orientation) { return kTurns[static_cast<size_t>(orientation - 1)]; }

// The upright size from the stored one, or the stored size from the upright one.
inline Size turned_size(Size size, int orientation) {
  return turn_of(orientation).transposed ? Size{size.height, size.width} : size;
}

// The orientation that undoes another.
constexpr int inverse_orientation(int orientation) {
  return orientation == 6 ? 8 : orientation == 8 ? 6 : orientation;
}

}  // namespace fastread
