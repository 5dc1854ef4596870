// The NEON set, and its kernels for varints. It keeps the portable kernels that the compiler turns
// into good vector code by itself.
#include "kernels/neon.h"

#include <sys/auxv.h>

namespace fastread {
namespace {

size_t count_varints(Bytes data) {
  constexpr size_t kMostVectors = 255;  // So that each lane's count fits in a byte.
  size_t count = 0;
  while (data.size() >= 16) {
    const size_t size = 16 * std::min(data.size() / 16, kMostVectors);
    uint8x16_t more = vdupq_n_u8(0);
    for (size_t at = 0; at < size; at += 16) more = vsraq_n_u8(more, vld1q_u8(&data[at]), 7);
    count += size - vaddlvq_u8(more);
    data = data.subspan(size);
  }
  return count + kPortableKernels.count_varints(data);
}

// NEON cannot gather top bits. So each byte keeps a bit of its own, and each 8 bytes are added up.
uint64_t more_bits(const uint8_t* at) {
  const uint8x16_t places = vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201));
  const auto bits = [&](size_t offset) {
    return vandq_u8(vcltzq_s8(vreinterpretq_s8_u8(vld1q_u8(at + offset))), places);
  };
  const uint8x16_t fours =
      vpaddq_u8(vpaddq_u8(bits(0), bits(16)), vpaddq_u8(bits(32), vdupq_n_u8(0)));
  return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(fours, fours)), 0);
}

// The varints that start in 4 bytes.
struct Starts {
  std::array<uint8_t, 16> shuffle;  // Gathers the 4 bytes at each start into a lane.
  size_t count;
};

// Indexed by a bit for each start.
constexpr auto kStarts = [] {
  std::array<Starts, 16> table{};
  for (size_t mask = 0; mask < table.size(); ++mask) {
    auto& [shuffle, count] = table[mask];
    for (size_t start = 0; start < 4; ++start) {
      if ((mask >> start & 1) == 0) continue;
      for (size_t i = 0; i < 4; ++i) shuffle[4 * count + i] = static_cast<uint8_t>(start + i);
      ++count;
    }
  }
  return table;
}();

// Gathers each varint into a lane, clears what follows its end, and closes up its 7-bit groups.
void decode_block(const uint8_t* at, uint64_t starts, int64_t* out) {
  for (int step = 0; step < 8; ++step, at += 4, starts >>= 4) {
    const Starts& here = kStarts[starts & 15];
    const uint32x4_t words =
        vreinterpretq_u32_u8(vqtbl1q_u8(vld1q_u8(at), vld1q_u8(here.shuffle.data())));
    const uint32x4_t stops = vbicq_u32(vdupq_n_u32(0x80808080), words);
    const uint32x4_t up_to_stop = veorq_u32(stops, vsubq_u32(stops, vdupq_n_u32(1)));
    const uint16x8_t bytes = vreinterpretq_u16_u32(vandq_u32(words, up_to_stop));
    const uint32x4_t pairs = vreinterpretq_u32_u16(vsliq_n_u16(bytes, vshrq_n_u16(bytes, 8), 7));
    const uint32x4_t values = vsliq_n_u32(pairs, vshrq_n_u32(pairs, 16), 14);
    vst1q_s64(out, vreinterpretq_s64_u64(vmovl_u32(vget_low_u32(values))));
    vst1q_s64(out + 2, vreinterpretq_s64_u64(vmovl_high_u32(values)));
    out += here.count;
  }
}

[[gnu::flatten]] size_t decode_varints(Bytes& in, std::span<int64_t> out) {
  return decode_varint_blocks<32>(in, out, more_bits, decode_block);
}

uint32_t stream_floats_with_crc(Bytes in, float* out, Scaling scaling) {
  neon_floats_from_bytes(in, out, scaling, true);
  return hardware_crc32c(in);
}

}  // namespace

Kernels neon_kernels() {
  Kernels set = kPortableKernels;
  set.name = "neon";
  // Server CPUs have both instructions, but the architecture leaves them optional.
  constexpr uint64_t kCrcAndPmull = HWCAP_CRC32 | HWCAP_PMULL;
  if ((getauxval(AT_HWCAP) & kCrcAndPmull) == kCrcAndPmull) {
    set.crc32c = hardware_crc32c;
    set.crc32c_join = hardware_crc32c_join;
    set.stream_floats_with_crc = stream_floats_with_crc;
  }
  set.count_varints = count_varints;
  set.decode_varints = decode_varints;
  add_neon_reals(set);
  add_neon_pixels(set);
  return set;
}

}  // namespace fastread
