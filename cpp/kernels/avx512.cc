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

// A mask of the first `count` lanes, or of all 64.
FASTREAD_AVX512 uint64_t first_lanes(size_t count) {
  return _bzhi_u64(UINT64_MAX, static_cast<uint32_t>(std::min<size_t>(count, 64)));
}

// Up to 64 bytes of varints.
struct Window {
  FASTREAD_AVX512 explicit Window(const uint8_t* all_64)
      : bytes(_mm512_loadu_si512(all_64)), more(_mm512_movepi8_mask(bytes)), ends(~more) {}
  FASTREAD_AVX512 explicit Window(Bytes data)
      : bytes(_mm512_maskz_loadu_epi8(first_lanes(data.size()), data.data())),
        more(_mm512_movepi8_mask(bytes)),
        ends(~more & first_lanes(data.size())) {}

  FASTREAD_AVX512 size_t varints() const { return static_cast<size_t>(std::popcount(ends)); }
  // The bytes that the first `count` varints take. `count` is not 0.
  FASTREAD_AVX512 size_t bytes_of(size_t count) const {
    return static_cast<size_t>(std::countr_zero(_pdep_u64(uint64_t{1} << (count - 1), ends))) + 1;
  }
  // Whether a varint is longer than 8 bytes, and so does not fit a lane.
  bool has_long_varint() const {
    const uint64_t twos = more & more >> 1;
    const uint64_t fours = twos & twos >> 2;
    return (fours & fours >> 4) != 0;
  }

  __m512i bytes;
  uint64_t more;  // A bit for each byte after which its varint goes on.
  uint64_t ends;  // A bit for each byte that ends a varint.
};

FASTREAD_AVX512 size_t count_varints(Bytes data) {
  size_t count = 0;
  for (size_t at = 0; at < data.size(); at += 64) count += Window(data.subspan(at)).varints();
  return count;
}

// Each lane of `words` starts with a varint. This clears what follows the varint's end, and sums
// the 7-bit groups with their weights.
FASTREAD_AVX512 __m512i squeeze_varints(__m512i words) {
  const __m512i stops = _mm512_andnot_si512(words, _mm512_set1_epi8(-128));
  const __m512i below_stop =
      _mm512_andnot_si512(stops, _mm512_add_epi64(stops, _mm512_set1_epi64(-1)));
  const __m512i groups =
      _mm512_and_si512(_mm512_and_si512(words, _mm512_set1_epi8(0x7f)), below_stop);
  const __m512i halves =
      _mm512_madd_epi16(_mm512_maddubs_epi16(_mm512_set1_epi16(-0x7fff), groups),  // 1, 128
                        _mm512_set1_epi32(0x40000001));                            // 1, 16384
  const __m512i low_bits = _mm512_set1_epi64(0x0fffffff);
  return _mm512_or_si512(_mm512_and_si512(low_bits, halves),
                         _mm512_andnot_si512(low_bits, _mm512_srli_epi64(halves, 4)));
}

// The bytes 0, 1, 2 and so on, each `kTimes` over.
template <uint8_t kTimes>
constexpr auto kCounting = [] {
  std::array<uint8_t, 64> numbers{};
  for (uint8_t i = 0; i < 64; ++i) numbers[i] = i / kTimes;
  return numbers;
}();

// Gives the values of a window that has no long varint, 8 at a time.
class WindowValues {
 public:
  FASTREAD_AVX512 explicit WindowValues(const Window& window)
      : bytes_(window.bytes),
        starts_(_mm512_maskz_compress_epi8(window.ends << 1 | 1,
                                           _mm512_loadu_si512(kCounting<1>.data()))),
        numbers_(_mm512_loadu_si512(kCounting<8>.data())) {}

  FASTREAD_AVX512 __m512i next() {
    const __m512i positions = _mm512_add_epi8(_mm512_permutexvar_epi8(numbers_, starts_),
                                              _mm512_set1_epi64(0x0706050403020100));
    numbers_ = _mm512_add_epi8(numbers_, _mm512_set1_epi8(8));
    return squeeze_varints(_mm512_permutexvar_epi8(positions, bytes_));
  }

 private:
  __m512i bytes_;
  __m512i starts_;   // Byte n is the position of varint n.
  __m512i numbers_;  // Each byte of a lane is the number of the lane's next varint.
};

// decode_varints(), which also stops at a window that has a long varint.
FASTREAD_AVX512 size_t decode_short_varints(Bytes& in, std::span<int64_t> out) {
  constexpr size_t kValuesAhead = 256;
  Bytes rest = in;  // A local, which the stores cannot alias.
  size_t done = 0;
  // A full window has at least 8 varints. Taking whole vectors of them wastes no lane, and keeps
  // the stores aligned if `out` is.
  while (rest.size() > 64 && out.size() - done >= 8) {
    const Window window(rest.data());
    if (window.has_long_varint()) break;
    const size_t count = std::min(window.varints(), out.size() - done) & ~size_t{7};
    rest = rest.subspan(window.bytes_of(count));
    WindowValues values(window);
    for (const size_t end = done + count; done != end; done += 8) {
      _mm512_storeu_si512(&out[done], values.next());
      __builtin_prefetch(&out[done] + kValuesAhead, 1);
    }
  }
  const Window window(rest);
  const size_t count = std::min(window.varints(), out.size() - done);
  if (count != 0 && !window.has_long_varint()) {
    rest = rest.subspan(window.bytes_of(count));
    WindowValues values(window);
    int64_t* to = &out[done];
    for (uint64_t lanes = first_lanes(count); lanes != 0; lanes >>= 8, to += 8)
      _mm512_mask_storeu_epi64(to, static_cast<uint8_t>(lanes), values.next());
    done += count;
  }
  in = rest;
  return done;
}

[[gnu::flatten]] FASTREAD_AVX512 size_t decode_varints(Bytes& in, std::span<int64_t> out) {
  constexpr size_t kPlainValues = 32;  // How many the portable kernel decodes around a long varint.
  for (size_t done = 0;;) {
    done += decode_short_varints(in, out.subspan(done));
    if (done == out.size() || in.empty()) return done;
    const std::span some = out.subspan(done, std::min(out.size() - done, kPlainValues));
    const size_t count = kPortableKernels.decode_varints(in, some);
    done += count;
    if (count < some.size()) return done;
  }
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
