#include "image/augment/filters.h"

#include <cmath>
#include <vector>

namespace fastread {
namespace {

// The weights for Kernels::blend_rows along an axis of `length` pixels. They are symmetric, and
// reach at most length - 1 pixels to either side.
std::vector<int16_t> gaussian_weights(double sigma, size_t length) {
  constexpr int kOne = 1 << Taps::kBits;
  const size_t radius = length == 1 ? 0 : static_cast<size_t>(std::ceil(3 * sigma));
  // A mirrored axis repeats with this period, so a farther tap reads what a nearer one does.
  const size_t period = 2 * (length - 1);
  std::vector<double> one_side(std::min(radius, length - 1) + 1);
  double total = 1;
  for (size_t distance = 1; distance <= radius; ++distance) {
    const double weight = std::exp(-0.5 * std::pow(static_cast<double>(distance) / sigma, 2));
    one_side[std::min(distance % period, period - distance % period)] += weight;
    total += 2 * weight;
  }
  // Rounding the running sum keeps the errors of many small weights from adding up.
  std::vector<int16_t> weights;
  weights.reserve(2 * one_side.size());
  double sum = 0;
  int rounded_sum = 0;
  for (size_t distance = one_side.size() - 1; distance > 0; --distance) {
    sum += one_side[distance];
    const auto rounded = static_cast<int>(std::lround(sum / total * kOne));
    if (rounded > 0) weights.push_back(static_cast<int16_t>(rounded - rounded_sum));
    rounded_sum = rounded;
  }
  weights.push_back(static_cast<int16_t>(kOne - 2 * rounded_sum));
  for (size_t i = weights.size() - 1; i > 0; --i) weights.push_back(weights[i - 1]);
  return weights;
}

}  // namespace

void sharpen(Canvas& canvas, float factor) {
  const auto [width, height] = canvas.size();
  if (width < 3 || height < 3) return;
  const MutableBytes before = canvas.scratch<uint8_t>(canvas.area());
  for (size_t color = 0; color < canvas.colors(); ++color) {
    const MutableBytes plane = canvas.plane(color);
    copy_bytes(plane, before.data());
    // One long run is faster than a run for each row. It takes in the ends of rows, which are put
    // back.
    const size_t first = width + 1;
    canvas.loops().sharpen(&before[first], width, factor,
                           plane.subspan(first, plane.size() - 2 * first));
    for (size_t row = width; row < plane.size(); row += width) {
      plane[row - 1] = before[row - 1];
      plane[row] = before[row];
    }
  }
}

void blur(Canvas& canvas, double sigma) {
  const auto [width, height] = canvas.size();
  const std::vector<int16_t> across = gaussian_weights(sigma, width);
  const std::vector<int16_t> down = gaussian_weights(sigma, height);
  const size_t side = across.size() / 2;
  const size_t top = down.size() / 2;
  if (side == 0 && top == 0) return;

  // `wide` is a plane with its sides mirrored. `tall` is that plane blurred across, with its top
  // and bottom mirrored.
  const size_t stride = width + 2 * side;
  const MutableBytes scratch =
      canvas.scratch<uint8_t>(width * (height + 2 * top) + stride * height);
  uint8_t* const tall = scratch.data();
  uint8_t* const wide = tall + width * (height + 2 * top);
  const auto tall_row = [&, size = width](size_t y) { return MutableBytes(tall + y * size, size); };
  for (size_t color = 0; color < canvas.colors(); ++color) {
    const MutableBytes plane = canvas.plane(color);
    for (size_t y = 0; y < height; ++y) {
      const Bytes row = plane.subspan(y * width, width);
      uint8_t* const padded = wide + y * stride;
      copy_bytes(row, padded + side);
      for (size_t i = 1; i <= side; ++i) {
        padded[side - i] = row[i];
        padded[side + width - 1 + i] = row[width - 1 - i];
      }
    }
    // With a stride of one byte, the rows that are blended are one row at each offset.
    for (size_t y = 0; y < height; ++y) {
      canvas.set().blend_rows(wide + y * stride, 1, across, tall_row(top + y));
    }
    for (size_t i = 1; i <= top; ++i) {
      copy_bytes(tall_row(top + i), tall_row(top - i).data());
      copy_bytes(tall_row(top + height - 1 - i), tall_row(top + height - 1 + i).data());
    }
    canvas.set().blend_rows(tall, width, down, plane);
  }
}

}  // namespace fastread
