// The tests also build this file against an emulation of the intrinsics, which defines the macro,
// so that it is checked on CPUs that lack AVX-512.
#ifndef FASTREAD_AVX512
#include <immintrin.h>
#endif

#include "kernels/sets.h"

namespace fastread {
namespace {

FASTREAD_AVX512 __m128i load16(const void* at) {
  return _mm_loadu_si128(static_cast<const __m128i*>(at));
}

FASTREAD_AVX512 size_t count_varints(Bytes data) {
  size_t count = 0;
  for (; data.size() >= 64; data = data.subspan(64)) {
    const uint64_t more = _mm512_movepi8_mask(_mm512_loadu_si512(data.data()));
    count += static_cast<size_t>(std::popcount(~more));
  }
  return count + kPortableKernels.count_varints(data);
}

FASTREAD_AVX512 uint64_t more_bits(const uint8_t* at) {
  return _mm512_movepi8_mask(_mm512_loadu_si512(at));
}

// Puts the 4 bytes at each position into a lane, keeps the lanes that start a varint, clears what
// follows its end, and sums the 7-bit groups with their weights.
FASTREAD_AVX512 void decode_block(const uint8_t* at, uint64_t starts, int64_t* out) {
  // A byte shuffle stays within 16 bytes, so each quarter is first given the words it needs.
  const __m512i quarters = _mm512_set_epi32(0, 0, 4, 3, 0, 0, 3, 2, 0, 0, 2, 1, 0, 0, 1, 0);
  const __m512i windows = _mm512_set4_epi32(0x06050403, 0x05040302, 0x04030201, 0x03020100);
  for (int third = 0; third < 3; ++third, at += 16, starts >>= 16) {
    const __m512i bytes =
        _mm512_castsi256_si512(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(at)));
    const __m512i words = _mm512_maskz_compress_epi32(
        static_cast<uint16_t>(starts),
        _mm512_shuffle_epi8(_mm512_permutexvar_epi32(quarters, bytes), windows));
    const __m512i stops = _mm512_andnot_si512(words, _mm512_set1_epi8(-128));
    const __m512i below_stop =
        _mm512_andnot_si512(stops, _mm512_add_epi32(stops, _mm512_set1_epi32(-1)));
    const __m512i groups =
        _mm512_and_si512(_mm512_and_si512(words, _mm512_set1_epi8(0x7f)), below_stop);
    const __m512i values =
        _mm512_madd_epi16(_mm512_maddubs_epi16(_mm512_set1_epi16(-0x7fff), groups),  // 1, 128
                          _mm512_set1_epi32(0x40000001));                            // 1, 16384
    _mm512_storeu_si512(out, _mm512_cvtepu32_epi64(_mm512_castsi512_si256(values)));
    _mm512_storeu_si512(out + 8, _mm512_cvtepu32_epi64(_mm512_extracti64x4_epi64(values, 1)));
    out += std::popcount(starts & 0xffff);
  }
}

[[gnu::flatten]] FASTREAD_AVX512 size_t decode_varints(Bytes& in, std::span<int64_t> out) {
  return decode_varint_blocks<48>(in, out, more_bits, decode_block);
}

FASTREAD_AVX512 void floats_from_bytes(Bytes in, float* out, Scaling scaling, bool stream) {
  size_t i = elements_before_line(out, in.size());
  scalar_floats_from_bytes(in, out, scaling, 0, i);
  for (size_t phase = i; i + 16 <= in.size(); i += 16) {
    __m512 values = _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(load16(&in[i])));
    if (scaling.period != 0) {
      values = _mm512_div_ps(_mm512_sub_ps(values, _mm512_loadu_ps(scaling.mean + phase)),
                             _mm512_loadu_ps(scaling.std + phase));
      phase += 16;
      if (phase >= scaling.period) phase -= scaling.period;
    }
    stream ? _mm512_stream_ps(out + i, values) : _mm512_store_ps(out + i, values);
  }
  scalar_floats_from_bytes(in, out, scaling, i, in.size());
}

}  // namespace

Kernels avx512_kernels() {
  Kernels set = avx2_kernels();
  set.name = "avx512";
  set.count_varints = count_varints;
  set.decode_varints = decode_varints;
  set.floats_from_bytes = floats_from_bytes;
  return set;
}

}  // namespace fastread
