#include <array>

#include "kernels/avx2.h"

namespace fastread {
namespace {

FASTREAD_AVX2 __m128i load16(const void* at) {
  return _mm_loadu_si128(static_cast<const __m128i*>(at));
}

FASTREAD_AVX2 __m256i widen8(const void* at) {
  return _mm256_cvtepu8_epi32(_mm_loadl_epi64(static_cast<const __m128i*>(at)));
}

FASTREAD_AVX2 size_t count_varints(Bytes data) {
  size_t count = 0;
  for (; data.size() >= 32; data = data.subspan(32)) {
    count += static_cast<size_t>(
        std::popcount(~static_cast<uint32_t>(_mm256_movemask_epi8(load32(data.data())))));
  }
  return count + kPortableKernels.count_varints(data);
}

// For each byte, the numbers of its set bits.
constexpr auto kSetBits = [] {
  std::array<std::array<uint8_t, 8>, 256> table{};
  for (size_t mask = 0; mask < 256; ++mask) {
    size_t found = 0;
    for (uint8_t bit = 0; bit < 8; ++bit) {
      if ((mask >> bit & 1) != 0) table[mask][found++] = bit;
    }
  }
  return table;
}();

FASTREAD_AVX2 uint64_t more_bits(const uint8_t* at) {
  return static_cast<uint32_t>(_mm256_movemask_epi8(load32(at))) |
         static_cast<uint64_t>(_mm_movemask_epi8(load16(at + 32))) << 32;
}

// Gathers the 4 bytes at each start into a lane, clears what follows the varint's end, and sums
// the 7-bit groups with their weights.
FASTREAD_AVX2 void decode_block(const uint8_t* at, uint64_t starts, int64_t* out) {
  for (int eighth = 0; eighth < 4; ++eighth, at += 8, starts >>= 8) {
    const __m256i first =
        _mm256_shuffle_epi8(_mm256_set1_epi64x(load<int64_t>(kSetBits[starts & 0xff].data())),
                            _mm256_setr_epi32(0, 0x01010101, 0x02020202, 0x03030303, 0x04040404,
                                              0x05050505, 0x06060606, 0x07070707));
    const __m256i words =
        _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(load16(at)),
                            _mm256_add_epi8(first, _mm256_set1_epi32(0x03020100)));
    const __m256i stops = _mm256_andnot_si256(words, _mm256_set1_epi8(-128));
    const __m256i below_stop =
        _mm256_andnot_si256(stops, _mm256_add_epi32(stops, _mm256_set1_epi32(-1)));
    const __m256i groups =
        _mm256_and_si256(_mm256_and_si256(words, _mm256_set1_epi8(0x7f)), below_stop);
    const __m256i values =
        _mm256_madd_epi16(_mm256_maddubs_epi16(_mm256_set1_epi16(-0x7fff), groups),  // 1, 128
                          _mm256_set1_epi32(0x40000001));                            // 1, 16384
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(out),
                        _mm256_cvtepu32_epi64(_mm256_castsi256_si128(values)));
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(out + 4),
                        _mm256_cvtepu32_epi64(_mm256_extracti128_si256(values, 1)));
    out += std::popcount(starts & 0xff);
  }
}

[[gnu::flatten]] FASTREAD_AVX2 size_t decode_varints(Bytes& in, std::span<int64_t> out) {
  return decode_varint_blocks<32>(in, out, more_bits, decode_block);
}

// What to_floats() does with its input besides converting it: nothing, or a checksum.
struct NoCrc {
  void add_word(const uint8_t* /*at*/) {}
  void add(Bytes /*bytes*/) {}
};

struct RunningCrc {
  FASTREAD_AVX2 void add_word(const uint8_t* at) {
    state = _mm_crc32_u64(state, load<uint64_t>(at));
  }
  FASTREAD_AVX2 void add(Bytes bytes) {
    for (const uint8_t byte : bytes) state = _mm_crc32_u8(static_cast<uint32_t>(state), byte);
  }
  uint32_t value() const { return ~static_cast<uint32_t>(state); }

  uint64_t state = UINT32_MAX;
};

template <typename Crc>
FASTREAD_AVX2 Crc to_floats(Bytes in, float* out, Scaling scaling, bool stream) {
  Crc crc;
  size_t i = elements_before_line(out, in.size());
  scalar_floats_from_bytes(in, out, scaling, 0, i);
  crc.add(in.first(i));
  for (size_t phase = i; i + 16 <= in.size(); i += 16) {
    for (size_t half = 0; half < 16; half += 8) {
      crc.add_word(&in[i + half]);
      __m256 values = _mm256_cvtepi32_ps(widen8(&in[i + half]));
      if (scaling.period != 0) {
        values = _mm256_div_ps(_mm256_sub_ps(values, _mm256_loadu_ps(scaling.mean + phase + half)),
                               _mm256_loadu_ps(scaling.std + phase + half));
      }
      stream ? _mm256_stream_ps(out + i + half, values) : _mm256_store_ps(out + i + half, values);
    }
    phase += 16;
    if (phase >= scaling.period) phase -= scaling.period;
  }
  scalar_floats_from_bytes(in, out, scaling, i, in.size());
  crc.add(in.subspan(i));
  return crc;
}

FASTREAD_AVX2 void floats_from_bytes(Bytes in, float* out, Scaling scaling, bool stream) {
  to_floats<NoCrc>(in, out, scaling, stream);
}

FASTREAD_AVX2 uint32_t stream_floats_with_crc(Bytes in, float* out, Scaling scaling) {
  return to_floats<RunningCrc>(in, out, scaling, true).value();
}

FASTREAD_AVX2 void halves_from_floats(std::span<const float> in, uint16_t* out) {
  for (; in.size() >= 8; in = in.subspan(8), out += 8) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(out),
                     _mm256_cvtps_ph(_mm256_loadu_ps(in.data()), _MM_FROUND_TO_NEAREST_INT));
  }
  kPortableKernels.halves_from_floats(in, out);
}

FASTREAD_AVX2 void stream_copy(Bytes in, uint8_t* out) {
  size_t i = elements_before_line(out, in.size());
  copy_bytes(in.first(i), out);
  for (; i + 64 <= in.size(); i += 64) {
    _mm256_stream_si256(reinterpret_cast<__m256i*>(out + i), load32(&in[i]));
    _mm256_stream_si256(reinterpret_cast<__m256i*>(out + i + 32), load32(&in[i + 32]));
  }
  copy_bytes(in.subspan(i), out + i);
  _mm_sfence();  // Streaming stores are not ordered by atomics.
}

}  // namespace

Kernels avx2_kernels() {
  Kernels set = kPortableKernels;
  set.name = "avx2";
  set.crc32c = hardware_crc32c;
  set.crc32c_join = hardware_crc32c_join;
  set.count_varints = count_varints;
  set.decode_varints = decode_varints;
  set.floats_from_bytes = floats_from_bytes;
  set.stream_floats_with_crc = stream_floats_with_crc;
  set.halves_from_floats = halves_from_floats;
  set.bfloats_from_floats = avx2_bfloats_from_floats;
  set.halves_from_bytes = avx2_halves_from_bytes;
  set.bfloats_from_bytes = avx2_bfloats_from_bytes;
  set.mix_pair = avx2_mix_pair;
  set.stream_copy = stream_copy;
  set.blend_rows = avx2_blend_rows;
  set.blend_columns = avx2_blend_columns;
  set.split_channels = avx2_split_channels;
  set.reverse_pixels = avx2_reverse_pixels;
  return set;
}

}  // namespace fastread
