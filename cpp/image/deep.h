// Framing images of more than 8 bits, in floating point so that no level is lost.
#pragma once

#include "image/framing.h"

namespace fastread {

// How the samples of the result are to lie.
struct DeepForm {
  bool planar = false;
  bool as_stored = false;  // Otherwise white is 255.
};

// `in` is wide, has `white` as its highest level, and covers both filters.
std::span<const float> render_deep(const Pixels& in, uint32_t white, const Framing& framing,
                                   const Placement& placement, const AxisFilter& columns,
                                   const AxisFilter& rows, DeepForm form, Arena& arena);

// The region with 8-bit samples. Those of 16 bits keep their high byte.
Pixels narrowed(const Pixels& in, uint32_t white, Region region, Arena& arena);

}  // namespace fastread
