#include <stdexcept>

#include "base/error.h"
#include "base/machine.h"
#include "kernels/sets.h"

namespace fastread {
namespace {

const Kernels* choose() {
  const std::vector<const Kernels*> supported = supported_kernels();
  const std::string_view forced = environment("FASTREAD_KERNELS");
  if (forced.empty()) return supported.back();
  std::string names;
  for (const Kernels* set : supported) {
    if (set->name == forced) return set;
    names += concat(names.empty() ? "" : ", ", set->name);
  }
  throw std::invalid_argument(concat("FASTREAD_KERNELS is ", quote(forced),
                                     ", which this CPU cannot run; unset it, or choose from ",
                                     names));
}

}  // namespace

std::vector<const Kernels*> supported_kernels() {
  std::vector<const Kernels*> sets{&kPortableKernels};
#ifdef __x86_64__
  // Every CPU with these also has F16C, which older compilers cannot ask about.
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") &&
      __builtin_cpu_supports("pclmul")) {
    static const Kernels avx2 = avx2_kernels();
    sets.push_back(&avx2);
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512vbmi") &&
        __builtin_cpu_supports("avx512vbmi2") && __builtin_cpu_supports("avx512vnni") &&
        __builtin_cpu_supports("vpclmulqdq")) {
      static const Kernels avx512 = with_avx512_resizing(avx512_kernels());
      sets.push_back(&avx512);
    }
  }
#elif defined(__aarch64__)
  static const Kernels neon = neon_kernels();
  sets.push_back(&neon);
#endif
  return sets;
}

const Kernels& kernels() {
  static const Kernels* const chosen = choose();
  return *chosen;
}

}  // namespace fastread
