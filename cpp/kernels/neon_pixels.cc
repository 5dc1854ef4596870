// The NEON kernels that resize, rearrange and look up pixels.
#include "kernels/neon.h"

namespace fastread {
namespace {

// Rounds and clamps 16 weighted sums.
uint8x16_t to_bytes(const std::array<int32x4_t, 4>& sums) {
  const auto narrow = [](int32x4_t first, int32x4_t second) {
    return vqrshrun_high_n_s32(vqrshrun_n_s32(first, Taps::kBits), second, Taps::kBits);
  };
  return vqmovn_high_u16(vqmovn_u16(narrow(sums[0], sums[1])), narrow(sums[2], sums[3]));
}

void blend_rows(const uint8_t* in, size_t stride, std::span<const int16_t> weights,
                MutableBytes out) {
  if (out.size() < 16) return kPortableKernels.blend_rows(in, stride, weights, out);
  for (size_t done = 0; done < out.size(); done += 16) {
    const size_t at = std::min(done, out.size() - 16);  // The last vector overlaps the one before.
    std::array<int32x4_t, 4> sums{};
    for (size_t row = 0; row < weights.size(); ++row) {
      const uint8x16_t levels = vld1q_u8(in + row * stride + at);
      const int16x8_t low = vreinterpretq_s16_u16(vmovl_u8(vget_low_u8(levels)));
      const int16x8_t high = vreinterpretq_s16_u16(vmovl_high_u8(levels));
      sums[0] = vmlal_n_s16(sums[0], vget_low_s16(low), weights[row]);
      sums[1] = vmlal_high_n_s16(sums[1], low, weights[row]);
      sums[2] = vmlal_n_s16(sums[2], vget_low_s16(high), weights[row]);
      sums[3] = vmlal_high_n_s16(sums[3], high, weights[row]);
    }
    vst1q_u8(&out[at], to_bytes(sums));
  }
}

// Byte shuffles for pixels of 1 to 4 channels. An index of 255 gives zero.
struct Shuffles {
  std::array<uint8_t, 32> widened;   // Four pixels, each as four 16-bit channels.
  std::array<uint8_t, 16> close_up;  // Four pixels of 4 bytes, without their unused channels.
};

constexpr auto kShuffles = [] {
  std::array<Shuffles, 5> all{};
  for (size_t channels = 1; channels <= 4; ++channels) {
    auto& [widened, close_up] = all[channels];
    widened.fill(255);
    for (size_t i = 0; i < 4 * channels; ++i) {
      close_up[i] = static_cast<uint8_t>(i / channels * 4 + i % channels);
      widened[size_t{2} * close_up[i]] = static_cast<uint8_t>(i);
    }
  }
  return all;
}();

// Each lane sums one channel of one output. kGroups is the number of groups of taps, or 0 to read
// that from `taps`, which is a copy so that the compiler knows that stores cannot change it.
template <size_t kGroups>
void blend_row(const uint8_t* in, Taps taps, size_t channels, uint8_t* out) {
  const size_t groups = kGroups != 0 ? kGroups : taps.stride / Taps::kGroup;
  const uint8x16x2_t widened = vld1q_u8_x2(kShuffles[channels].widened.data());
  const uint8x16_t close_up = vld1q_u8(kShuffles[channels].close_up.data());
  const auto blend = [&](size_t x) {
    const uint8_t* at = in + taps.first[x] * channels;
    int32x4_t sum = vdupq_n_s32(0);
    for (size_t group = 0; group < groups; ++group, at += 4 * channels) {
      const int16x4_t weights = vld1_s16(taps.weights + 4 * (x * groups + group));
      const uint8x16_t pixels = vld1q_u8(at);
      const int16x8_t first_pair = vreinterpretq_s16_u8(vqtbl1q_u8(pixels, widened.val[0]));
      const int16x8_t second_pair = vreinterpretq_s16_u8(vqtbl1q_u8(pixels, widened.val[1]));
      sum = vmlal_lane_s16(sum, vget_low_s16(first_pair), weights, 0);
      sum = vmlal_high_lane_s16(sum, first_pair, weights, 1);
      sum = vmlal_lane_s16(sum, vget_low_s16(second_pair), weights, 2);
      sum = vmlal_high_lane_s16(sum, second_pair, weights, 3);
    }
    return sum;
  };
  for (size_t x = 0; x < taps.outputs; x += 4) {
    const uint8x16_t bytes =
        vqtbl1q_u8(to_bytes({blend(x), blend(x + 1), blend(x + 2), blend(x + 3)}), close_up);
    const size_t left = (taps.outputs - x) * channels;
    if (left >= 16) [[likely]] {
      vst1q_u8(out + x * channels, bytes);
    } else {
      const auto last = std::bit_cast<std::array<uint8_t, 16>>(bytes);
      copy_bytes(Bytes(last).first(left), out + x * channels);
    }
  }
}

[[gnu::flatten]] void blend_columns(const Strip& strip, const Taps& taps, size_t channels) {
  for (size_t y = 0; y < strip.rows; ++y) {
    const uint8_t* const in = strip.in + y * strip.in_stride;
    uint8_t* const out = strip.out + y * strip.out_stride;
    if (taps.stride == Taps::kGroup) {
      blend_row<1>(in, taps, channels, out);
    } else if (taps.stride == 2 * Taps::kGroup) {
      blend_row<2>(in, taps, channels, out);
    } else {
      blend_row<0>(in, taps, channels, out);
    }
  }
}

// Calls step(i) for runs of 16 pixels from i on, which cover `pixels`. The last run overlaps the
// one before, so there must be at least 16.
template <typename Step>
void for_each_run(size_t pixels, Step step) {
  for (size_t done = 0; done < pixels; done += 16) step(std::min(done, pixels - 16));
}

void split_channels(Bytes in, size_t channels, uint8_t* out) {
  const size_t pixels = in.size() / channels;
  if (pixels < 16) return plain_split_channels(in, channels, out);
  const auto put = [&](const auto& planes, size_t i) {
    for (size_t c = 0; c < std::size(planes.val); ++c)
      vst1q_u8(out + c * pixels + i, planes.val[c]);
  };
  if (channels == 3) return for_each_run(pixels, [&](size_t i) { put(vld3q_u8(&in[3 * i]), i); });
  for_each_run(pixels, [&](size_t i) { put(vld4q_u8(&in[4 * i]), i); });
}

uint8x16_t reversed(uint8x16_t bytes) {
  constexpr uint8x16_t kLastFirst{15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0};
  return vqtbl1q_u8(bytes, kLastFirst);
}

void reverse_pixels(Bytes in, size_t channels, uint8_t* out) {
  const size_t pixels = in.size() / channels;
  if (pixels < 16) return kPortableKernels.reverse_pixels(in, channels, out);
  const auto reverse_planes = [](auto planes) {
    for (uint8x16_t& plane : planes.val) plane = reversed(plane);
    return planes;
  };
  for_each_run(pixels, [&](size_t i) {
    const uint8_t* from = &in[(pixels - 16 - i) * channels];
    if (channels == 1) vst1q_u8(out + i, reversed(vld1q_u8(from)));
    if (channels == 3) vst3q_u8(out + 3 * i, reverse_planes(vld3q_u8(from)));
    if (channels == 4) vst4q_u8(out + 4 * i, reverse_planes(vld4q_u8(from)));
  });
}

}  // namespace

// One instruction looks up 64 entries, and gives zero for a greater index.
void neon_look_up(const std::array<uint8_t, 256>& table, MutableBytes levels) {
  const uint8x16x4_t first = vld1q_u8_x4(table.data());
  const uint8x16x4_t second = vld1q_u8_x4(&table[64]);
  const uint8x16x4_t third = vld1q_u8_x4(&table[128]);
  const uint8x16x4_t fourth = vld1q_u8_x4(&table[192]);
  for (; levels.size() >= 16; levels = levels.subspan(16)) {
    const uint8x16_t given = vld1q_u8(levels.data());
    const auto from = [given](uint8x16x4_t quarter, uint8_t start) {
      return vqtbl4q_u8(quarter, vsubq_u8(given, vdupq_n_u8(start)));
    };
    vst1q_u8(levels.data(), vorrq_u8(vorrq_u8(from(first, 0), from(second, 64)),
                                     vorrq_u8(from(third, 128), from(fourth, 192))));
  }
  for (uint8_t& level : levels) level = table[level];
}

void add_neon_pixels(Kernels& set) {
  set.blend_rows = blend_rows;
  set.blend_columns = blend_columns;
  set.split_channels = split_channels;
  set.reverse_pixels = reverse_pixels;
}

}  // namespace fastread
