#include "image/resize.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace fastread {
namespace {

constexpr float kOne = 1 << Taps::kBits;
constexpr size_t kStripRows = 32;  // Those of a usual photo stay in the L1 cache.

// For a value that is not negative. Unlike std::round, it needs no call into a library.
double nearest_whole(double value) {
  return static_cast<double>(
      static_cast<int64_t>(value + 0.5));  // NOLINT(bugprone-incorrect-roundings)
}

float weight_at(Filter filter, float distance) {
  const float x = std::abs(distance);
  if (filter == Filter::kBilinear) return std::max(1 - x, 0.0F);
  // Catmull-Rom.
  if (x < 1) return (1.5F * x - 2.5F) * x * x + 1;
  return x < 2 ? ((2.5F - 0.5F * x) * x - 4) * x + 2 : 0;
}

// Converts weights to fixed point. Running sums are rounded, not single weights, so that the
// weights add up to exactly one.
void quantize(std::span<const float> weights, int16_t* out) {
  float total = 0;
  for (const float weight : weights) total += weight;
  const float unit = kOne / total;
  float sum = 0;
  int given = 0;
  for (const float weight : weights) {
    sum += weight;
    // Adding kOne keeps the value positive, so that truncation rounds down.
    const int due = static_cast<int>(sum * unit + (kOne + 0.5F)) - static_cast<int>(kOne);
    *out++ = static_cast<int16_t>(due - std::exchange(given, due));
  }
}

void normalize(std::span<const float> weights, std::span<double> out) {
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  std::ranges::transform(weights, out.begin(), [&](float weight) { return weight / total; });
}

void blend_down(const uint8_t* in, size_t stride, const Taps& taps, size_t y, MutableBytes out) {
  in += taps.first[y] * stride;
  if (taps.count == 1) return copy_bytes({in, out.size()}, out.data());
  kernels().blend_rows(in, stride, {taps.weights + y * taps.stride, taps.count}, out);
}

}  // namespace

bool Axis::on_whole_pixels() const {
  const double start = shown.begin * static_cast<double>(stored);
  return std::abs(scale() - 1) < 1e-9 && std::abs(start - nearest_whole(start)) < 1e-6;
}

size_t Axis::first_pixel() const {
  const auto start = static_cast<size_t>(nearest_whole(shown.begin * static_cast<double>(stored)));
  return mirrored ? stored - start - out : start;
}

AxisFilter::AxisFilter(const Axis& axis, size_t shrink, Filter filter, Arena& arena, bool deep) {
  const auto stored = static_cast<double>(axis.stored);
  const auto length = static_cast<double>(ceil_div(axis.stored, shrink));
  const double step = axis.scale();
  const double start = axis.shown.begin * stored;
  const bool exact = shrink == 1 && axis.on_whole_pixels();
  if (exact) filter = Filter::kNearest;
  const double per_pixel = 1 / static_cast<double>(shrink);
  const double spread = std::max(step * per_pixel, 1.0);
  const double reach = filter == Filter::kNearest    ? 0.5
                       : filter == Filter::kBilinear ? spread
                                                     : 2 * spread;
  const auto most = static_cast<size_t>(std::min(std::ceil(2 * reach), length));

  const size_t stride = ceil_div(most, Taps::kGroup) * Taps::kGroup;
  const size_t padded = ceil_div(axis.out, Taps::kGroup) * Taps::kGroup;
  const std::span first = arena.take<uint32_t>(padded);
  const std::span weights = arena.take<int16_t>(padded * stride);
  const std::span real_weights = arena.take<float>(most);
  std::ranges::fill(first, 0);
  std::ranges::fill(weights, 0);
  taps = {first.data(), weights.data(), axis.out, most, stride};
  if (deep) {
    unrounded = arena.take<double>(axis.out * most);
    std::ranges::fill(unrounded, 1);
  }

  for (size_t i = 0; i < axis.out; ++i) {
    const size_t slot = axis.flipped ? axis.out - 1 - i : i;
    double center = start + (static_cast<double>(i) + 0.5) * step;
    // A centre on the edge between two pixels takes the later one, whichever way it was rounded.
    if (filter == Filter::kNearest) center = std::min(std::floor(center + 1e-9), stored - 1) + 0.5;
    center = (axis.mirrored ? stored - center : center) * per_pixel;
    // Near an edge the window is moved inside the image, and takes in pixels of weight 0.
    const auto lowest = static_cast<size_t>(
        std::clamp(center - reach + 0.5, 0.0, length - static_cast<double>(most)));
    const auto offset = static_cast<float>(static_cast<double>(lowest) + 0.5 - center);
    const auto per_spread = static_cast<float>(1 / spread);
    for (size_t tap = 0; tap < most; ++tap) {
      real_weights[tap] =
          most == 1 ? 1 : weight_at(filter, (offset + static_cast<float>(tap)) * per_spread);
    }
    quantize(real_weights, &weights[slot * stride]);
    if (deep) normalize(real_weights, unrounded.subspan(slot * most, most));
    first[slot] = static_cast<uint32_t>(lowest);
    begin = std::min(begin, lowest);
    end = std::max(end, lowest + most);
  }
  for (size_t i = 0; i < axis.out; ++i) {
    first[i] -= static_cast<uint32_t>(begin);
    copies = copies && most == 1 && first[i] == i;
  }
}

Pixels resize(const Pixels& in, const AxisFilter& across, const AxisFilter& down, Arena& arena) {
  const Region whole{0, 0, across.taps.outputs, down.taps.outputs};
  const uint8_t* corner = in.at(across.begin, down.begin);
  if (across.copies && down.copies)
    return {in.at(across.begin, down.begin), whole, in.channels, in.stride};

  // Rows are blended first, since that is the cheaper pass and leaves fewer rows for the other.
  const Pixels out = Pixels::take(whole, in.channels, arena);
  const size_t row_bytes = (across.end - across.begin) * in.channels;
  // An odd number of cache lines, so that the rows do not compete for one set of the cache.
  const size_t stride = (ceil_div(row_bytes, kCacheLine) | 1) * kCacheLine;
  uint8_t* const strip = arena.take<uint8_t>(std::min(kStripRows, whole.bottom) * stride).data();
  for (size_t top = 0; top < whole.bottom; top += kStripRows) {
    const size_t rows = std::min(kStripRows, whole.bottom - top);
    for (size_t y = 0; y < rows; ++y) {
      uint8_t* const to = across.copies ? out.at(0, top + y) : strip + y * stride;
      blend_down(corner, in.stride, down.taps, top + y, {to, row_bytes});
    }
    if (!across.copies)
      kernels().blend_columns({strip, stride, out.at(0, top), out.stride, rows}, across.taps,
                              in.channels);
  }
  return out;
}

Pixels resize_across_first(const Pixels& in, const AxisFilter& across, const AxisFilter& down,
                           Arena& arena) {
  if (across.taps.count == 1 || down.taps.count == 1) return resize(in, across, down, arena);
  const Pixels narrow =
      Pixels::take({0, down.begin, across.taps.outputs, down.end}, in.channels, arena);
  for (size_t top = down.begin; top < down.end; top += kStripRows) {
    kernels().blend_columns({in.at(across.begin, top), in.stride, narrow.at(0, top), narrow.stride,
                             std::min(kStripRows, down.end - top)},
                            across.taps, in.channels);
  }
  const Pixels out =
      Pixels::take({0, 0, across.taps.outputs, down.taps.outputs}, in.channels, arena);
  for (size_t y = 0; y < down.taps.outputs; ++y)
    blend_down(narrow.data, narrow.stride, down.taps, y, {out.at(0, y), out.stride});
  return out;
}

}  // namespace fastread
