// Compiles a loop once for every CPU, and on x86-64 once more for those with AVX2 and BMI2.
#pragma once

#include "kernels/kernels.h"

namespace fastread {

#ifdef __x86_64__
template <typename Loop>
[[gnu::flatten, gnu::target("avx2,bmi,bmi2")]] auto run_with_avx2(const Loop& loop) {
  return loop();
}
#endif

// Calls the copy of `loop`, with all that it calls, that suits the instruction set of `set`.
template <typename Loop>
[[gnu::flatten]] auto run_compiled_for([[maybe_unused]] const Kernels& set, const Loop& loop) {
#ifdef __x86_64__
  if (set.name.starts_with("avx")) return run_with_avx2(loop);
#endif
  return loop();
}

}  // namespace fastread
