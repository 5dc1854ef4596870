// What the kernels of all instruction sets share. Only they and their tests include this file.
#pragma once

#include <algorithm>
#include <array>

#include "kernels/kernels.h"

// Functions are marked one by one, not built with -mavx2, so that no inline function from a header
// can come out with instructions that another CPU lacks.
#define FASTREAD_AVX2 __attribute__((target("avx2,bmi,bmi2,f16c,popcnt")))
#ifndef FASTREAD_AVX512  // The tests' emulation defines it as nothing.
// Ice Lake, Zen 4 and later. Earlier CPUs slow their clocks for AVX-512, and use the AVX2 set.
#define FASTREAD_AVX512                                                            \
  __attribute__((                                                                  \
      target("avx512f,avx512bw,avx512vl,avx512dq,avx512cd,avx512vbmi,avx512vbmi2," \
             "avx512vnni,vpclmulqdq,pclmul,bmi,bmi2,f16c,popcnt")))
#endif

namespace fastread {

// The portable set has every kernel. Each other set is a copy of the next slower one, in which it
// replaces the kernels that it does faster.
extern const Kernels kPortableKernels;
Kernels avx2_kernels();
Kernels avx512_kernels();
Kernels with_avx512_resizing(Kernels set);  // Apart, since the tests cannot emulate it.
Kernels neon_kernels();

// These need SSE4.2 and PCLMUL on x86, and CRC32 and PMULL on Arm.
uint32_t hardware_crc32c(Bytes data);
uint32_t hardware_crc32c_join(uint32_t first, uint32_t second, uint64_t second_size);

#ifdef __x86_64__
// The AVX2 kernels that are defined outside avx2.cc.
FASTREAD_AVX2 void avx2_bfloats_from_floats(std::span<const float> in, uint16_t* out);
FASTREAD_AVX2 void avx2_halves_from_bytes(Bytes in, uint16_t* out, Scaling scaling, bool stream);
FASTREAD_AVX2 void avx2_bfloats_from_bytes(Bytes in, uint16_t* out, Scaling scaling, bool stream);
FASTREAD_AVX2 void avx2_mix_pair(DType dtype, uint8_t* a, uint8_t* b, size_t count, float own);
FASTREAD_AVX2 void avx2_blend_rows(const uint8_t* in, size_t stride,
                                   std::span<const int16_t> weights, MutableBytes out);
void avx2_blend_columns(const Strip& strip, const Taps& taps, size_t channels);
FASTREAD_AVX2 void avx2_split_channels(Bytes in, size_t channels, uint8_t* out);
FASTREAD_AVX2 void avx2_look_up(const std::array<uint8_t, 256>& table, MutableBytes levels);
FASTREAD_AVX2 void avx2_reverse_pixels(Bytes in, size_t channels, uint8_t* out);
#elif defined(__aarch64__)
void neon_look_up(const std::array<uint8_t, 256>& table, MutableBytes levels);
#endif

inline void plain_split_channels(Bytes in, size_t channels, uint8_t* out) {
  if (in.empty()) return;
  const auto split = [&]<size_t kChannels>(std::integral_constant<size_t, kChannels>) {
    const size_t pixels = in.size() / kChannels;
    const uint8_t* from = in.data();
    for (size_t c = 0; c < kChannels; ++c, ++from, out += pixels) {
      uint8_t* plane = out;
      for (size_t i = 0; i < pixels; ++i) plane[i] = from[i * kChannels];
    }
  };
  channels == 3 ? split(std::integral_constant<size_t, 3>())
                : split(std::integral_constant<size_t, 4>());
}

inline constexpr uint32_t kCrc32cPolynomial = 0x82f63b78;  // Bit-reversed.

// The product modulo kCrc32cPolynomial. The top bit is the constant term.
constexpr uint32_t crc32c_product(uint32_t a, uint32_t b) {
  uint32_t product = 0;
  for (; a != 0; a <<= 1, b = b >> 1 ^ (b & 1) * kCrc32cPolynomial) product ^= (a >> 31) * b;
  return product;
}

// Multiplying a checksum by entry k moves it past 2^k bytes.
inline constexpr auto kCrc32cPowers = [] {
  std::array<uint32_t, 64> powers{1U << 23};
  for (size_t k = 1; k < powers.size(); ++k)
    powers[k] = crc32c_product(powers[k - 1], powers[k - 1]);
  return powers;
}();

// floats_from_bytes for elements [begin, end).
void scalar_floats_from_bytes(Bytes in, float* out, Scaling scaling, size_t begin, size_t end);

// How many of `count` elements lie before the first cache line boundary.
template <typename T>
size_t elements_before_line(const T* out, size_t count) {
  return std::min(count, (-reinterpret_cast<uintptr_t>(out) % kCacheLine) / sizeof(T));
}

// Decodes all of a short `in` with `block`, through buffers that have the room which `block` needs.
// Returns 0, and leaves `in` as it is, unless every varint is whole, short and fits in `out`.
template <size_t kBlock, typename MoreBits, typename Block>
[[gnu::always_inline]] inline size_t decode_last_varints(Bytes& in, std::span<int64_t> out,
                                                         MoreBits more_bits, Block block) {
  constexpr uint64_t kBlockBits = (uint64_t{1} << kBlock) - 1;
  constexpr size_t kLeastBytes = 16;  // For fewer, the copies cost more than they save.
  constexpr size_t kMostBytes = 4 * kBlock;
  if (in.size() < kLeastBytes || in.size() > std::min(kMostBytes, 4 * out.size()) ||
      in.back() >= 0x80)
    return 0;
  std::array<uint8_t, kMostBytes + 16> padded{};
  std::array<int64_t, kMostBytes> values;
  copy_bytes(in, padded.data());
  size_t done = 0;
  size_t at = 0;
  for (uint64_t first_starts = 1; at < in.size(); at += kBlock) {
    const uint64_t more = more_bits(&padded[at]);
    if ((more & more >> 1 & more >> 2 & more >> 3 & kBlockBits) != 0) return 0;
    const uint64_t starts = ~more << 1 | first_starts;
    block(&padded[at], starts & kBlockBits, &values[done]);
    done += static_cast<size_t>(std::popcount(starts & kBlockBits));
    first_starts = starts >> kBlock & 1;
  }
  done -= at - in.size();  // Each byte of padding has become a zero.
  if (done > out.size()) return 0;
  std::copy_n(values.begin(), done, out.begin());
  in = in.last(0);
  return done;
}

// The loop of a vectorised decode_varints. `block` decodes the varints that start in kBlock bytes,
// provided that none is longer than 4 bytes. It is given a bit for each such start, may read kBlock
// + 16 bytes and may write kBlock values. `more_bits` gathers the top bits of kBlock + 16 bytes.
//
// Blocks follow at a fixed stride, whatever the varints' lengths, so that no block waits for the
// one before it.
template <size_t kBlock, typename MoreBits, typename Block>
[[gnu::always_inline]] inline size_t decode_varint_blocks(Bytes& in, std::span<int64_t> out,
                                                          MoreBits more_bits, Block block) {
  constexpr uint64_t kBlockBits = (uint64_t{1} << kBlock) - 1;
  const auto has_room = [&](size_t at, size_t done) {
    return at + kBlock + 16 <= in.size() && done + kBlock <= out.size();
  };
  size_t done = 0;
  while (has_room(0, done)) {
    size_t at = 0;
    size_t spill = 0;  // Bytes at `at` that belong to a varint of the previous block.
    for (; has_room(at, done); at += kBlock) {
      const uint64_t more = more_bits(in.data() + at);
      if ((more & more >> 1 & more >> 2 & more >> 3 & kBlockBits) != 0) break;
      const uint64_t starts = ~more << 1 | (spill == 0 ? 1 : 0);
      block(in.data() + at, starts & kBlockBits, out.data() + done);
      done += static_cast<size_t>(std::popcount(starts & kBlockBits));
      spill = static_cast<size_t>(std::countr_zero(starts >> kBlock));
    }
    const bool met_long_varint = has_room(at, done);
    in = in.subspan(at + spill);
    if (!met_long_varint) break;
    const size_t slow = kPortableKernels.decode_varints(in, out.subspan(done, kBlock));
    done += slow;
    if (slow < kBlock) return done;
  }
  if (const size_t last = decode_last_varints<kBlock>(in, out.subspan(done), more_bits, block))
    return done + last;
  return done + kPortableKernels.decode_varints(in, out.subspan(done));
}

}  // namespace fastread
