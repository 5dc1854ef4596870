// The CRC32 instruction of x86 and Arm takes two or three cycles, and a new one can start every
// cycle. So a block is checksummed as three lanes at once, which carry-less multiplication then
// joins.
#ifdef __x86_64__
#include <immintrin.h>
#else
#include <arm_acle.h>
#include <arm_neon.h>
#endif

#include <array>

#include "kernels/sets.h"

namespace fastread {
namespace {

#ifdef __x86_64__
#define FASTREAD_CRC [[gnu::target("sse4.2,pclmul")]]

FASTREAD_CRC uint32_t add_byte(uint32_t crc, uint8_t byte) { return _mm_crc32_u8(crc, byte); }
FASTREAD_CRC uint64_t add_word(uint64_t crc, uint64_t word) { return _mm_crc32_u64(crc, word); }
FASTREAD_CRC uint64_t carryless_product(uint64_t crc, uint32_t factor) {
  return static_cast<uint64_t>(_mm_cvtsi128_si64(_mm_clmulepi64_si128(
      _mm_cvtsi64_si128(static_cast<int64_t>(crc)), _mm_cvtsi64_si128(factor), 0)));
}
#else
#define FASTREAD_CRC [[gnu::target("+crc+crypto")]]

FASTREAD_CRC uint32_t add_byte(uint32_t crc, uint8_t byte) { return __crc32cb(crc, byte); }
FASTREAD_CRC uint64_t add_word(uint64_t crc, uint64_t word) {
  return __crc32cd(static_cast<uint32_t>(crc), word);
}
FASTREAD_CRC uint64_t carryless_product(uint64_t crc, uint32_t factor) {
  return vgetq_lane_u64(vreinterpretq_u64_p128(vmull_p64(crc, factor)), 0);
}
#endif

constexpr size_t kMostWords = 128;  // In one lane.
constexpr size_t kLeastWords = 3;   // Below this, joining costs more than it saves.
constexpr size_t kBlockBytes = size_t{3} * 8 * kMostWords;

// kShifts[n] is x^(64n - 33) modulo the polynomial. Multiplying a register by it, and reducing
// with one CRC32 instruction, moves the register past n words of zeros.
constexpr auto kShifts = [] {
  std::array<uint32_t, 2 * kMostWords + 1> shifts{};
  uint32_t power = 1;  // x^31
  for (size_t n = 1; n < shifts.size(); ++n) {
    shifts[n] = power;
    for (int bit = 0; bit < 64; ++bit) power = power >> 1 ^ (power & 1) * kCrc32cPolynomial;
  }
  return shifts;
}();

// With kAhead, also fetches the next block, which the caller knows to exist.
template <bool kAhead>
FASTREAD_CRC uint64_t three_lanes(uint64_t a, const uint8_t* at, size_t words) {
  uint64_t b = 0;
  uint64_t c = 0;
  const size_t lane = 8 * words;
  for (size_t i = 0; i < lane; i += 8) {
    if (kAhead && i % 16 == 0) __builtin_prefetch(at + kBlockBytes + 3 * i);
    a = add_word(a, load<uint64_t>(at + i));
    b = add_word(b, load<uint64_t>(at + lane + i));
    c = add_word(c, load<uint64_t>(at + 2 * lane + i));
  }
  return add_word(0,
                  carryless_product(a, kShifts[2 * words]) ^ carryless_product(b, kShifts[words])) ^
         c;
}

}  // namespace

FASTREAD_CRC uint32_t hardware_crc32c(Bytes data) {
  uint64_t wide = UINT32_MAX;
  for (; data.size() >= 2 * kBlockBytes; data = data.subspan(kBlockBytes)) {
    wide = three_lanes<true>(wide, data.data(), kMostWords);
  }
  while (data.size() >= kLeastWords * 24) {
    const size_t words = std::min(data.size() / 24, kMostWords);
    wide = three_lanes<false>(wide, data.data(), words);
    data = data.subspan(24 * words);
  }
  for (; data.size() >= 8; data = data.subspan(8)) {
    wide = add_word(wide, load<uint64_t>(data.data()));
  }
  auto crc = static_cast<uint32_t>(wide);
  for (const uint8_t byte : data) crc = add_byte(crc, byte);
  return ~crc;
}

FASTREAD_CRC uint32_t hardware_crc32c_join(uint32_t first, uint32_t second, uint64_t second_size) {
  for (; second_size != 0; second_size &= second_size - 1) {
    const uint32_t power = kCrc32cPowers[static_cast<size_t>(std::countr_zero(second_size))];
    const uint64_t wide = carryless_product(first, power) << 1;
    first = static_cast<uint32_t>(add_word(0, wide << 32) ^ wide >> 32);
  }
  return first ^ second;
}

}  // namespace fastread
