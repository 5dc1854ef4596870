#include "kernels/jpeg_kernels.h"

#include "kernels/jpeg_x86.h"

namespace fastread {

const JpegKernels& jpeg_kernels([[maybe_unused]] const Kernels& set) {
#ifdef __x86_64__
  if (set.name == "avx2") return kAvx2JpegKernels;
  if (set.name == "avx512") return kAvx512JpegKernels;
#endif
  static constexpr JpegKernels kNone;
  return kNone;
}

}  // namespace fastread
