// What the files of NEON kernels share. Every 64-bit Arm CPU has NEON, so they need no attribute.
#pragma once

#include <arm_neon.h>

#include "kernels/sets.h"

namespace fastread {

void neon_floats_from_bytes(Bytes in, float* out, Scaling scaling, bool stream);

// Each replaces the kernels of `set` that its file defines.
void add_neon_reals(Kernels& set);
void add_neon_pixels(Kernels& set);

}  // namespace fastread
