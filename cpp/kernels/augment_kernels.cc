// Plain loops, which the compiler turns into vector code once for each instruction set. The bits
// are the same in each, because the build neither fuses nor reorders floating-point operations.
#include "kernels/augment_kernels.h"

#include <cmath>
#include <numbers>

#include "base/hash.h"
#include "kernels/sets.h"

namespace fastread {
namespace {

// Loops of several stages take this many elements at a time, which stay in the L1 cache.
constexpr size_t kBlock = 256;

void look_up(const LevelTable& table, MutableBytes levels) {
  for (uint8_t& level : levels) level = table[level];
}

std::array<uint8_t, 2> level_range(Bytes levels) {
  uint8_t lowest = 255;
  uint8_t highest = 0;
  for (const uint8_t level : levels) {
    lowest = std::min(lowest, level);
    highest = std::max(highest, level);
  }
  return {lowest, highest};
}

int32_t luma(int32_t red, int32_t green, int32_t blue) {
  return (red * 19595 + green * 38470 + blue * 7471 + 32768) >> 16;
}

uint64_t sum_luma(RgbPlanes planes) {
  constexpr size_t kRun = 1 << 16;  // Whose sum fits in 32 bits.
  uint64_t total = 0;
  for (size_t first = 0; first < planes.count; first += kRun) {
    const size_t end = std::min(first + kRun, planes.count);
    int32_t sum = 0;
    for (size_t i = first; i < end; ++i)
      sum += luma(planes.red[i], planes.green[i], planes.blue[i]);
    total += static_cast<uint64_t>(sum);
  }
  return total;
}

void to_luma(RgbPlanes planes) {
  const auto [red, green, blue, count] = planes;
  for (size_t i = 0; i < count; ++i) {
    red[i] = green[i] = blue[i] = static_cast<uint8_t>(luma(red[i], green[i], blue[i]));
  }
}

// Takes four pixels at a time, as a 32-bit word of each plane. Shifts within those words cost less
// than the shuffles with which the compiler would widen and narrow bytes.
void saturate(RgbPlanes planes, float factor) {
  const auto change = [factor]<typename Word>(Word, uint8_t* red, uint8_t* green, uint8_t* blue) {
    const std::array<uint32_t, 3> in{load<Word>(red), load<Word>(green), load<Word>(blue)};
    std::array<uint32_t, 3> out{};
#pragma GCC unroll 4
    for (uint32_t shift = 0; shift < 8 * sizeof(Word); shift += 8) {
      const auto level = [&](size_t c) { return static_cast<int32_t>(in[c] >> shift & 255); };
      const int32_t gray = luma(level(0), level(1), level(2));
      for (size_t c = 0; c < 3; ++c)
        out[c] |= static_cast<uint32_t>(extrapolate(gray, level(c), factor)) << shift;
    }
    store(red, static_cast<Word>(out[0]));
    store(green, static_cast<Word>(out[1]));
    store(blue, static_cast<Word>(out[2]));
  };
  const auto [red, green, blue, count] = planes;
  const size_t words = count / 4;
  for (size_t i = 0; i < words; ++i) change(uint32_t{}, red + 4 * i, green + 4 * i, blue + 4 * i);
  for (size_t i = 4 * words; i < count; ++i) change(uint8_t{}, red + i, green + i, blue + i);
}

// `condition ? a : b`, in a form that the compiler does not turn into a branch.
uint8_t pick(bool condition, uint8_t a, uint8_t b) {
  return static_cast<uint8_t>(b ^ ((a ^ b) & (condition ? 255 : 0)));
}

// A block of pixels in 8-bit HSV.
struct HsvBlock {
  std::array<uint8_t, kBlock> hue, saturation, value;
};

// Where a hue is exactly a whole level, Pillow's rounding errors decide whether it is truncated to
// the level below. So the operations on floats must stay in this order.
void to_hsv(RgbPlanes planes, HsvBlock& out) {
  // In sixths of a turn, a hue is that of the nearest secondary colour, plus offset / chroma.
  std::array<uint8_t, kBlock> chroma;
  std::array<int8_t, kBlock> secondary;
  std::array<int16_t, kBlock> offset;
  for (size_t i = 0; i < planes.count; ++i) {
    const uint8_t r = planes.red[i];
    const uint8_t g = planes.green[i];
    const uint8_t b = planes.blue[i];
    const uint8_t high = std::max({r, g, b});
    const uint8_t low = std::min({r, g, b});
    const auto middle = static_cast<uint8_t>(r ^ g ^ b ^ high ^ low);
    const uint8_t primary = pick(r == high, 0, pick(g == high, 2, 4));
    const bool past_primary = pick(r == high, g, pick(g == high, b, r)) == middle;
    const auto side = static_cast<int8_t>(pick(past_primary, 1, 255));
    out.value[i] = high;
    chroma[i] = static_cast<uint8_t>(high - low);
    secondary[i] = static_cast<int8_t>(primary + side);
    offset[i] = static_cast<int16_t>(side * (middle - high));
  }
  for (size_t i = 0; i < planes.count; ++i) {
    const auto divisor = [](int32_t level) { return static_cast<float>(std::max(level, 1)); };
    const float sixths =
        static_cast<float>(secondary[i]) + static_cast<float>(offset[i]) / divisor(chroma[i]);
    const float turn = sixths / 6 + (sixths < 0 ? 1.0F : 0.0F);
    out.hue[i] = static_cast<uint8_t>(static_cast<int32_t>(turn * 255));
    out.saturation[i] = static_cast<uint8_t>(
        static_cast<int32_t>(static_cast<float>(chroma[i]) * 255 / divisor(out.value[i])));
  }
}

// Adds `shift` to each hue. The colour circle has six sectors, from red by way of green and blue.
// In the even ones the middle channel rises, and in the odd ones it falls.
void from_hsv(const HsvBlock& in, uint8_t shift, RgbPlanes planes) {
  const auto [red, green, blue, count] = planes;
  for (size_t i = 0; i < count; ++i) {
    const auto place = static_cast<uint16_t>(static_cast<uint8_t>(in.hue[i] + shift) * 6);
    const auto sector = static_cast<uint8_t>(place / 255);
    const auto within = static_cast<uint8_t>(place + sector);  // place % 255
    const uint8_t fall = pick((sector & 1) != 0, within, static_cast<uint8_t>(255 - within));
    const uint8_t high = in.value[i];
    const auto depth = static_cast<uint16_t>(high * in.saturation[i]);
    const auto low = static_cast<uint8_t>(high - static_cast<uint16_t>(depth + 127) / 255);
    const float raised_drop = static_cast<float>(depth * fall) * (1.0F / 65025) + 0.5F;
    const auto middle = static_cast<uint8_t>(high - static_cast<int32_t>(raised_drop));
    const auto in_sectors = [&](int first, int last) {
      return static_cast<uint8_t>(sector - first) <= last - first;
    };
    red[i] = pick(in_sectors(2, 3), low, pick(in_sectors(1, 4), middle, high));
    green[i] = pick(in_sectors(4, 5), low, pick(in_sectors(1, 2), high, middle));
    blue[i] = pick(in_sectors(3, 4), high, pick(in_sectors(2, 5), middle, low));
  }
}

void shift_hue(RgbPlanes planes, uint8_t shift) {
  HsvBlock hsv;
  for (size_t first = 0; first < planes.count; first += kBlock) {
    const RgbPlanes block{planes.red + first, planes.green + first, planes.blue + first,
                          std::min(kBlock, planes.count - first)};
    to_hsv(block, hsv);
    from_hsv(hsv, shift, block);
  }
}

void sharpen(const uint8_t* in, size_t stride, float factor, MutableBytes out) {
  const uint8_t* const above = in - stride - 1;
  const uint8_t* const beside = in - 1;
  const uint8_t* const below = in + stride - 1;
  uint8_t* __restrict const levels = out.data();
  for (size_t i = 0; i < out.size(); ++i) {
    const auto sum = static_cast<uint16_t>(above[i] + above[i + 1] + above[i + 2] + beside[i] +
                                           5 * beside[i + 1] + beside[i + 2] + below[i] +
                                           below[i + 1] + below[i + 2] + 6);
    levels[i] = static_cast<uint8_t>(extrapolate(sum / 13, beside[i + 1], factor));
  }
}

constexpr int kFractionBits = 6;

void to_fine_levels(Bytes in, int16_t* out) {
  for (size_t i = 0; i < in.size(); ++i) out[i] = static_cast<int16_t>(in[i] << kFractionBits);
}

void from_fine_levels(const int16_t* in, MutableBytes out) {
  for (size_t i = 0; i < out.size(); ++i) {
    const auto raised = static_cast<uint16_t>(in[i] + (1 << (kFractionBits - 1)));
    out[i] = static_cast<uint8_t>(raised >> kFractionBits);
  }
}

// Divides by 2 * kWeightOfAll. In this form it joins a 16-bit multiplication in one instruction.
int16_t unweighted(int32_t product) { return static_cast<int16_t>(((product >> 14) + 1) >> 1); }

template <size_t kTaps>
void convolve_short(const int16_t* in, size_t stride, std::span<const int16_t> weights,
                    int16_t* __restrict out, size_t count) {
  if constexpr (kTaps > 1) {
    if (weights.size() < kTaps) return convolve_short<kTaps - 1>(in, stride, weights, out, count);
  }
  for (size_t i = 0; i < count; ++i) {
    int16_t sum = 0;
    for (size_t k = 0; k < kTaps; ++k) {
      const auto pair = static_cast<int16_t>((in - k * stride)[i] + (in + k * stride)[i]);
      sum = static_cast<int16_t>(sum + unweighted(pair * weights[k]));
    }
    out[i] = sum;
  }
}

// A short filter rounds each product, which keeps its sums in 16 bits. In a long one those errors
// would add up.
void convolve(const int16_t* in, size_t stride, std::span<const int16_t> weights,
              std::span<int16_t> out) {
  constexpr size_t kShortTaps = 8;
  if (weights.size() <= kShortTaps) {
    return convolve_short<kShortTaps>(in, stride, weights, out.data(), out.size());
  }
  for (size_t first = 0; first < out.size(); first += kBlock) {
    const size_t count = std::min(kBlock, out.size() - first);
    std::array<int32_t, kBlock> sums{};
    for (size_t k = 0; k < weights.size(); ++k) {
      const int16_t* const before = in + first - k * stride;
      const int16_t* const after = in + first + k * stride;
      for (size_t i = 0; i < count; ++i) {
        sums[i] += static_cast<int16_t>(before[i] + after[i]) * weights[k];
      }
    }
    std::ranges::transform(std::span(sums).first(count), &out[first], unweighted);
  }
}

void pair_rows(Bytes upper, const uint8_t* lower, uint16_t* out) {
  for (size_t i = 0; i < upper.size(); ++i)
    out[i] = static_cast<uint16_t>(upper[i] | lower[i] << 8);
}

// One coordinate of a block of points, among the entries of PairedPlanes.
class FixedPoints {
 public:
  FixedPoints(double start, double step, size_t steps_done)
      : step_(static_cast<int64_t>(std::clamp(step, -kLongestStep, kLongestStep) * 0x1p32)) {
    const double first = start + static_cast<double>(steps_done) * step + 0.5;
    origin_ = static_cast<int64_t>(first);
    // The 128 rounds to the 24 bits of fraction that a float keeps.
    first_ = static_cast<int64_t>((first - static_cast<double>(origin_)) * 0x1p32) + 128;
  }

  size_t whole(uint32_t i) const {
    return static_cast<size_t>(origin_ + ((first_ + i * step_) >> 32));
  }
  float fraction(uint32_t i) const {
    const uint32_t bits = static_cast<uint32_t>(first_) + i * static_cast<uint32_t>(step_);
    return static_cast<float>(static_cast<int32_t>(bits >> 8)) * 0x1p-24F;
  }

 private:
  static constexpr double kLongestStep = 0x1p22;  // So that a block's steps fit in 63 bits.

  int64_t origin_ = 0;
  int64_t first_ = 0;  // From the origin. Like the step, it has 32 bits of fraction.
  int64_t step_;
};

float between(float from, float to, float share) { return from + (to - from) * share; }

template <size_t kChannels>
void sample_block(PairedPlanes in, FixedPoints x, FixedPoints y, uint32_t count, uint8_t* out,
                  size_t plane_stride) {
  std::array<std::array<uint32_t, kBlock>, kChannels> neighbours;
  for (uint32_t i = 0; i < count; ++i) {
    const uint16_t* entry = in.entries + y.whole(i) * in.stride() + x.whole(i);
    for (size_t c = 0; c < kChannels; ++c) {
      neighbours[c][i] =
          load<uint32_t>(reinterpret_cast<const uint8_t*>(entry + c * in.plane_size()));
    }
  }
  std::array<float, kBlock> across;
  std::array<float, kBlock> down;
  for (uint32_t i = 0; i < count; ++i) {
    across[i] = x.fraction(i);
    down[i] = y.fraction(i);
  }
  for (size_t c = 0; c < kChannels; ++c, out += plane_stride) {
    const auto interpolate = [&](size_t first, size_t length) {
      for (size_t i = first; i < first + length; ++i) {
        const auto level = [&](int byte) {
          return static_cast<float>(static_cast<int32_t>(neighbours[c][i] >> 8 * byte & 255));
        };
        const float upper = between(level(0), level(2), across[i]);
        const float lower = between(level(1), level(3), across[i]);
        out[i] = static_cast<uint8_t>(static_cast<int32_t>(between(upper, lower, down[i])));
      }
    };
    // A last vector that overlaps the one before is faster than a tail of single pixels.
    constexpr size_t kVector = 16;
    interpolate(0, count < kVector ? count : count / kVector * kVector);
    if (count > kVector && count % kVector != 0) interpolate(count - kVector, kVector);
  }
}

void sample_line(PairedPlanes in, PointsOnLine points, size_t count, uint8_t* out,
                 size_t plane_stride) {
  for (size_t first = 0; first < count; first += kBlock) {
    const auto n = static_cast<uint32_t>(std::min(kBlock, count - first));
    const FixedPoints x(points.x, points.step_x, first);
    const FixedPoints y(points.y, points.step_y, first);
    if (in.channels == 1) sample_block<1>(in, x, y, n, out + first, plane_stride);
    if (in.channels == 3) sample_block<3>(in, x, y, n, out + first, plane_stride);
    if (in.channels == 4) sample_block<4>(in, x, y, n, out + first, plane_stride);
  }
}

// The C library's functions have no vector form, and their last bits differ between machines.
// The two series below are right to 1e-5.

// The natural logarithm of a number in (0, 1]. The result is never positive.
float series_log(float x) {
  constexpr int32_t kRootHalf = 0x3f3504f3;
  const int32_t exponent = (std::bit_cast<int32_t>(x) - kRootHalf) >> 23;
  const auto near_one = std::bit_cast<float>(std::bit_cast<int32_t>(x) - exponent * (1 << 23));
  const float z = (near_one - 1) / (near_one + 1);
  const float zz = z * z;
  return static_cast<float>(exponent) * std::numbers::ln2_v<float> +
         z * (2 + zz * (2.0F / 3 + zz * (2.0F / 5 + zz * (2.0F / 7))));
}

// For an angle within pi / 2 of zero.
float series_sin(float x) {
  const float xx = x * x;
  return x *
         (1 + xx * (-1.0F / 6 + xx * (1.0F / 120 + xx * (-1.0F / 5040 + xx * (1.0F / 362880)))));
}

// The Box-Muller transform, which makes two draws of each random word.
void draw_normals(uint64_t key, std::span<float> out) {
  constexpr float kQuarterTurn = std::numbers::pi_v<float> / 2;
  constexpr uint32_t kSign = 1U << 31;
  std::array<uint64_t, kBlock / 2> words;
  std::array<float, kBlock> draws;
  for (size_t first = 0; first < out.size(); first += kBlock) {
    const size_t count = std::min(kBlock, out.size() - first);
    const size_t pairs = ceil_div(count, 2);
    for (size_t i = 0; i < pairs; ++i) words[i] = derive(key, first / 2 + i);
    for (size_t i = 0; i < pairs; ++i) {
      const auto low = static_cast<uint32_t>(words[i]);
      const auto high = static_cast<uint32_t>(words[i] >> 32);
      const auto share = [](uint32_t bits) {
        return (static_cast<float>(static_cast<int32_t>(bits & ~kSign)) + 0.5F) * 0x1p-31F;
      };
      const float radius = std::sqrt(-2 * series_log(share(low)));
      const float angle = share(high) * kQuarterTurn;
      const auto with_sign = [](float value, uint32_t bits) {
        return std::bit_cast<float>(std::bit_cast<uint32_t>(value) ^ (bits & kSign));
      };
      draws[2 * i] = with_sign(radius * series_sin(angle), low);
      draws[2 * i + 1] = with_sign(radius * series_sin(kQuarterTurn - angle), high);
    }
    std::copy_n(draws.begin(), count, &out[first]);
  }
}

void add_noise(const float* noise, float scale, MutableBytes levels) {
  for (uint8_t& level : levels) {
    const float noisy = static_cast<float>(level) + *noise++ * scale + 0.5F;
    level = static_cast<uint8_t>(static_cast<int32_t>(std::clamp(noisy, 0.0F, 255.0F)));
  }
}

template <size_t kChannels>
void join_planes(const uint8_t* in, size_t pixels, uint8_t* __restrict out) {
  for (size_t i = 0; i < pixels; ++i) {
    for (size_t c = 0; c < kChannels; ++c) out[i * kChannels + c] = in[c * pixels + i];
  }
}

void join_channels(Bytes in, size_t channels, uint8_t* out) {
  channels == 3 ? join_planes<3>(in.data(), in.size() / 3, out)
                : join_planes<4>(in.data(), in.size() / 4, out);
}

// Target::run<loop> is a copy of `loop`, with all that it calls, for one instruction set.
template <typename Target>
constexpr AugmentKernels compiled_for(decltype(AugmentKernels::look_up) look_up_kernel) {
  return {look_up_kernel,
          Target::template run<level_range>,
          Target::template run<sum_luma>,
          Target::template run<to_luma>,
          Target::template run<saturate>,
          Target::template run<shift_hue>,
          Target::template run<sharpen>,
          Target::template run<to_fine_levels>,
          Target::template run<from_fine_levels>,
          Target::template run<convolve>,
          Target::template run<pair_rows>,
          Target::template run<sample_line>,
          Target::template run<draw_normals>,
          Target::template run<add_noise>,
          Target::template run<join_channels>};
}

struct Portable {
  template <auto kLoop, typename Result, typename... Arguments>
  [[gnu::flatten]] static Result run(Arguments... arguments) {
    return kLoop(arguments...);
  }
};

#ifdef __x86_64__
struct Avx2 {
  template <auto kLoop, typename Result, typename... Arguments>
  [[gnu::flatten]] FASTREAD_AVX2 static Result run(Arguments... arguments) {
    return kLoop(arguments...);
  }
};

struct Avx512 {
  template <auto kLoop, typename Result, typename... Arguments>
  [[gnu::flatten, gnu::target("avx512f,avx512bw")]] static Result run(Arguments... arguments) {
    return kLoop(arguments...);
  }
};
#endif

}  // namespace

const AugmentKernels& augment_kernels([[maybe_unused]] const Kernels& set) {
#ifdef __x86_64__
  static constexpr AugmentKernels kAvx2 = compiled_for<Avx2>(avx2_look_up);
  static constexpr AugmentKernels kAvx512 = compiled_for<Avx512>(avx2_look_up);
  if (set.name == "avx2") return kAvx2;
  if (set.name == "avx512") return kAvx512;
#elif defined(__aarch64__)
  // NEON is part of the architecture, so the portable loops are vector code already.
  static constexpr AugmentKernels kNeon = compiled_for<Portable>(neon_look_up);
  if (set.name == "neon") return kNeon;
#endif
  static constexpr AugmentKernels kPortable = compiled_for<Portable>(look_up);
  return kPortable;
}

}  // namespace fastread
