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

// The masked load and store touch no memory but that of the mask's lanes.
simde__m512i load_masked_bytes(uint64_t mask, const uint8_t* in) {
  std::array<uint8_t, 64> out{};
  for (; mask != 0; mask &= mask - 1) {
    const auto lane = static_cast<size_t>(std::countr_zero(mask));
    out[lane] = in[lane];
  }
  return std::bit_cast<simde__m512i>(out);
}

void store_masked_words(int64_t* out, unsigned mask, simde__m512i values) {
  const auto in = std::bit_cast<std::array<int64_t, 8>>(values);
  for (size_t lane = 0; lane < in.size(); ++lane) {
    if ((mask >> lane & 1) != 0) out[lane] = in[lane];
  }
}

simde__m512i compress_bytes(uint64_t mask, simde__m512i values) {
  const auto in = std::bit_cast<std::array<uint8_t, 64>>(values);
  std::array<uint8_t, 64> out{};
  for (size_t kept = 0; mask != 0; mask &= mask - 1)
    out[kept++] = in[static_cast<size_t>(std::countr_zero(mask))];
  return std::bit_cast<simde__m512i>(out);
}

// SIMDe's own adds signed numbers, whose overflow UndefinedBehaviorSanitizer refuses.
simde__m512i add_words(simde__m512i a, simde__m512i b) {
  auto sums = std::bit_cast<std::array<uint64_t, 8>>(a);
  const auto others = std::bit_cast<std::array<uint64_t, 8>>(b);
  for (size_t lane = 0; lane < sums.size(); ++lane) sums[lane] += others[lane];
  return std::bit_cast<simde__m512i>(sums);
}

uint64_t deposit_bits(uint64_t bits, uint64_t mask) {
  uint64_t out = 0;
  for (; mask != 0; mask &= mask - 1, bits >>= 1) out |= (bits & 1) << std::countr_zero(mask);
  return out;
}

uint64_t keep_low_bits(uint64_t bits, uint32_t count) {
  return count < 64 ? bits & ((uint64_t{1} << count) - 1) : bits;
}

}  // namespace

// The intrinsics that older releases of SIMDe lack or misname.
#undef _mm512_madd_epi16
#define _mm512_madd_epi16 simde_mm512_madd_epi16
#undef _mm512_cvtepu8_epi32
#undef _mm512_cvtepi32_ps
#undef _mm512_stream_ps
#undef _mm512_store_ps
#define _mm512_cvtepu8_epi32(v) std::bit_cast<simde__m512i>(convert_lanes<int32_t, uint8_t, 16>(v))
#define _mm512_cvtepi32_ps(v) std::bit_cast<simde__m512>(convert_lanes<float, int32_t, 16>(v))
#define _mm512_stream_ps store_aligned
#define _mm512_store_ps store_aligned
#undef _mm512_maskz_loadu_epi8
#undef _mm512_mask_storeu_epi64
#undef _mm512_maskz_compress_epi8
#undef _mm512_add_epi64
#define _mm512_add_epi64 add_words
#define _mm512_maskz_loadu_epi8 load_masked_bytes
#define _mm512_mask_storeu_epi64 store_masked_words
#define _mm512_maskz_compress_epi8 compress_bytes
#define _pdep_u64 deposit_bits
#define _bzhi_u64 keep_low_bits

#define FASTREAD_AVX512
#define avx512_kernels emulated_avx512_kernels
#include "kernels/avx512.cc"
#endif
