// The AVX-512 kernels' own source, built on SIMDe's plain C++ versions of the intrinsics.
#ifdef __x86_64__
#define SIMDE_ENABLE_NATIVE_ALIASES
#define SIMDE_NO_NATIVE
#include <simde/x86/avx512.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>

namespace {

template <typename To, typename From, size_t kFrom, typename Vector>
auto convert_lanes(Vector vector) {
  const auto in = std::bit_cast<std::array<From, kFrom>>(vector);
  std::array<To, kFrom> out{};
  std::ranges::transform(in, out.begin(), [](From value) { return static_cast<To>(value); });
  return out;
}

// The real instructions fault on an address that is not aligned.
void store_aligned(float* out, simde__m512 values) {
  if (reinterpret_cast<uintptr_t>(out) % 64 != 0) std::abort();
  simde_mm512_storeu_ps(out, values);
}

}  // namespace

// The intrinsics that older releases of SIMDe lack or misname.
#undef _mm512_madd_epi16
#define _mm512_madd_epi16 simde_mm512_madd_epi16
#undef _mm512_cvtepu8_epi32
#undef _mm512_cvtepu32_epi64
#undef _mm512_cvtepi32_ps
#undef _mm512_stream_ps
#undef _mm512_store_ps
#define _mm512_cvtepu8_epi32(v) std::bit_cast<simde__m512i>(convert_lanes<int32_t, uint8_t, 16>(v))
#define _mm512_cvtepu32_epi64(v) std::bit_cast<simde__m512i>(convert_lanes<int64_t, uint32_t, 8>(v))
#define _mm512_cvtepi32_ps(v) std::bit_cast<simde__m512>(convert_lanes<float, int32_t, 16>(v))
#define _mm512_stream_ps store_aligned
#define _mm512_store_ps store_aligned

#define FASTREAD_AVX512
#define avx512_kernels emulated_avx512_kernels
#include "kernels/avx512.cc"
#endif
