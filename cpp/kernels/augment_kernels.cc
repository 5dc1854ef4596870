// Plain loops, which the compiler turns into vector code once for each instruction set. The bits
// are the same in each, because the build neither fuses nor reorders floating-point operations.
#include "kernels/augment_kernels.h"

#include <cmath>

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

int32_t luma(uint8_t red, uint8_t green, uint8_t blue) {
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

void saturate(RgbPlanes planes, float factor) {
  const auto [red, green, blue, count] = planes;
  for (size_t i = 0; i < count; ++i) {
    const uint8_t r = red[i];
    const uint8_t g = green[i];
    const uint8_t b = blue[i];
    const int32_t gray = luma(r, g, b);
    red[i] = extrapolate(gray, r, factor);
    green[i] = extrapolate(gray, g, factor);
    blue[i] = extrapolate(gray, b, factor);
  }
}

// The colour circle has six sectors, from red by way of green and blue. In the even ones the middle
// channel rises, and in the odd ones it falls.
//
// Where a hue is exactly a whole level, Pillow's rounding errors decide whether it is truncated to
// the level below. So these operations on floats must stay in this order.
void shift_hue(RgbPlanes planes, uint8_t shift) {
  const auto [red, green, blue, count] = planes;
  for (size_t i = 0; i < count; ++i) {
    const uint8_t r = red[i];
    const uint8_t g = green[i];
    const uint8_t b = blue[i];
    const uint8_t high = std::max(std::max(r, g), b);
    const uint8_t low = std::min(std::min(r, g), b);
    const auto middle = static_cast<uint8_t>(r ^ g ^ b ^ high ^ low);
    const auto chroma = static_cast<uint8_t>(high - low);
    const auto gap = static_cast<uint8_t>(high - middle);

    const int8_t primary = r == high ? int8_t{0} : g == high ? int8_t{2} : int8_t{4};
    const uint8_t next = r == high ? g : g == high ? b : r;
    const int8_t side = next == middle ? int8_t{1} : int8_t{-1};
    const auto secondary = static_cast<int8_t>(primary + side);
    const auto offset = static_cast<int16_t>(next == middle ? -gap : gap);
    const auto divisor = static_cast<float>(std::max(chroma, uint8_t{1}));
    const float sixths = static_cast<float>(secondary) + static_cast<float>(offset) / divisor;
    const float turn = sixths / 6 + (sixths < 0 ? 1.0F : 0.0F);
    const auto hue = static_cast<uint8_t>(static_cast<int32_t>(turn * 255) + shift);
    // Gray pixels have no saturation, whatever the hue.
    const auto saturation = static_cast<uint16_t>(static_cast<int32_t>(
        static_cast<float>(chroma) * 255 / static_cast<float>(std::max(high, uint8_t{1}))));

    const auto place = static_cast<uint16_t>(hue * 6);
    const auto sector = static_cast<uint8_t>(place / 255);
    const auto within = static_cast<uint8_t>(place + sector);  // place % 255
    const auto fall = static_cast<uint8_t>(sector % 2 == 1 ? within : 255 - within);
    const auto depth = static_cast<uint16_t>(high * saturation);
    const auto new_low = static_cast<uint8_t>(high - static_cast<uint16_t>(depth + 127) / 255);
    const auto new_middle = static_cast<uint8_t>(
        high - static_cast<int32_t>(static_cast<float>(depth * fall) * (1.0F / 65025) + 0.5F));

    red[i] = sector == 1 || sector == 4 ? new_middle : sector == 2 || sector == 3 ? new_low : high;
    green[i] = sector == 1 || sector == 2   ? high
               : sector == 4 || sector == 5 ? new_low
                                            : new_middle;
    blue[i] = sector == 3 || sector == 4 ? high : sector == 2 || sector == 5 ? new_middle : new_low;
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
    levels[i] = extrapolate(sum / 13, beside[i + 1], factor);
  }
}

void pair_rows(Bytes upper, const uint8_t* lower, uint16_t* out) {
  for (size_t i = 0; i < upper.size(); ++i)
    out[i] = static_cast<uint16_t>(upper[i] | lower[i] << 8);
}

// Where each point of a block lies among the entries of PairedPlanes.
struct Places {
  std::array<int32_t, kBlock> column, row;
  std::array<float, kBlock> across, down;  // From the entry, in [0, 1].
};

void find_places(PairedPlanes in, PointsOnLine points, size_t first, size_t count, Places& places) {
  const auto width = static_cast<double>(in.width);
  const auto height = static_cast<double>(in.height);
  for (int32_t i = 0; i < static_cast<int32_t>(count); ++i) {
    const double steps = static_cast<double>(first) + i;
    const double x = points.x + steps * points.step_x;
    const double y = points.y + steps * points.step_y;
    // NOLINTNEXTLINE(readability-implicit-bool-conversion): `&&` would branch.
    const bool inside = (x >= 0) & (x < width) & (y >= 0) & (y < height);
    const double column = inside ? x + 0.5 : 0;
    const double row = inside ? y + 0.5 : height + 1;
    const auto at = static_cast<size_t>(i);
    places.column[at] = static_cast<int32_t>(column);
    places.row[at] = static_cast<int32_t>(row);
    places.across[at] = static_cast<float>(column - places.column[at]);
    places.down[at] = static_cast<float>(row - places.row[at]);
  }
}

float between(float from, float to, float share) { return from + (to - from) * share; }

template <size_t kChannels>
void sample_block(PairedPlanes in, const Places& places, size_t count, uint8_t* out,
                  size_t plane_stride) {
  std::array<std::array<uint32_t, kBlock>, kChannels> neighbours;
  for (size_t i = 0; i < count; ++i) {
    const uint16_t* entry =
        in.entries + static_cast<size_t>(places.row[i]) * in.stride() + places.column[i];
    for (size_t c = 0; c < kChannels; ++c) {
      neighbours[c][i] =
          load<uint32_t>(reinterpret_cast<const uint8_t*>(entry + c * in.plane_size()));
    }
  }
  for (size_t c = 0; c < kChannels; ++c, out += plane_stride) {
    for (size_t i = 0; i < count; ++i) {
      const auto level = [&](int byte) {
        return static_cast<float>(static_cast<int32_t>(neighbours[c][i] >> 8 * byte & 255));
      };
      const float upper = between(level(0), level(2), places.across[i]);
      const float lower = between(level(1), level(3), places.across[i]);
      out[i] = static_cast<uint8_t>(static_cast<int32_t>(between(upper, lower, places.down[i])));
    }
  }
}

void sample_line(PairedPlanes in, PointsOnLine points, size_t count, uint8_t* out,
                 size_t plane_stride) {
  Places places;
  for (size_t first = 0; first < count; first += kBlock) {
    const size_t n = std::min(kBlock, count - first);
    find_places(in, points, first, n, places);
    if (in.channels == 1) sample_block<1>(in, places, n, out + first, plane_stride);
    if (in.channels == 3) sample_block<3>(in, places, n, out + first, plane_stride);
    if (in.channels == 4) sample_block<4>(in, places, n, out + first, plane_stride);
  }
}

// The C library's functions have no vector form, and their last bits differ between machines.
// These series are right to about 1e-6.

// The natural logarithm of a number in (0, 1]. The result is never positive.
float series_log(float x) {
  constexpr int32_t kRootHalf = 0x3f3504f3;
  const int32_t exponent = (std::bit_cast<int32_t>(x) - kRootHalf) >> 23;
  const auto near_one = std::bit_cast<float>(std::bit_cast<int32_t>(x) - exponent * (1 << 23));
  const float z = (near_one - 1) / (near_one + 1);
  const float zz = z * z;
  return static_cast<float>(exponent) * 0.69314718F +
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
  constexpr float kQuarterTurn = 1.57079633F;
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
  if (&set == &kAvx2Kernels) return kAvx2;
  if (&set == &kAvx512Kernels) return kAvx512;
#endif
  static constexpr AugmentKernels kPortable = compiled_for<Portable>(look_up);
  return kPortable;
}

}  // namespace fastread
