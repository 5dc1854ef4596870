#include "image/augment/filters.h"

#include <cmath>
#include <utility>
#include <vector>

namespace fastread {
namespace {

// The weights for AugmentKernels::convolve along an axis of `length` pixels. There are at most that
// many.
std::vector<int16_t> gaussian_weights(double sigma, size_t length) {
  const size_t radius = length == 1 ? 0 : static_cast<size_t>(std::ceil(3 * sigma));
  // A mirrored axis repeats with this period, so a farther tap reads what a nearer one does.
  const size_t period = 2 * (length - 1);
  std::vector<double> shares(std::min(radius, length - 1) + 1);
  double total = 1;
  for (size_t distance = 1; distance <= radius; ++distance) {
    const double pair = 2 * std::exp(-0.5 * std::pow(static_cast<double>(distance) / sigma, 2));
    shares[std::min(distance % period, period - distance % period)] += pair;
    total += pair;
  }
  // Rounding the running sum keeps the errors of many small weights from adding up.
  std::vector<int16_t> weights(shares.size());
  double sum = 0;
  int rounded_sum = 0;
  for (size_t distance = shares.size() - 1; distance > 0; --distance) {
    sum += shares[distance];
    const auto rounded = static_cast<int>(std::lround(sum / total * kWeightOfAll));
    weights[distance] = static_cast<int16_t>(rounded - std::exchange(rounded_sum, rounded));
  }
  weights[0] = static_cast<int16_t>(kWeightOfAll - rounded_sum);
  while (weights.back() == 0) weights.pop_back();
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
  const size_t side = across.size() - 1;
  const size_t top = down.size() - 1;
  if (side == 0 && top == 0) return;

  // Both buffers have room for a mirrored margin around the image. Each pass is one long run, which
  // takes in the side margins, and leaves values there that are never used.
  const AugmentKernels& loops = canvas.loops();
  constexpr size_t kAlign = 16;  // Loads of whole vectors are faster where they are aligned.
  const size_t stride = ceil_div(width + 2 * side, kAlign) * kAlign;
  const size_t run = stride * (height - 1) + width;
  const size_t start = top * stride + ceil_div(side, kAlign) * kAlign;
  const size_t buffer_size = start + stride * (height + top);
  int16_t* const image = canvas.scratch<int16_t>(2 * buffer_size).data() + start;
  int16_t* const halfway = image + buffer_size;
  for (size_t color = 0; color < canvas.colors(); ++color) {
    const MutableBytes plane = canvas.plane(color);
    for (size_t y = 0; y < height; ++y) {
      int16_t* const first = image + y * stride;
      int16_t* const last = first + width - 1;
      loops.to_fine_levels(plane.subspan(y * width, width), first);
      for (size_t i = 1; i <= side; ++i) {
        *(first - i) = first[i];
        last[i] = *(last - i);
      }
    }
    loops.convolve(image, 1, across, {halfway, run});
    int16_t* const last_row = halfway + (height - 1) * stride;
    for (size_t i = 1; i <= top; ++i) {
      std::copy_n(halfway + i * stride, width, halfway - i * stride);
      std::copy_n(last_row - i * stride, width, last_row + i * stride);
    }
    loops.convolve(halfway, stride, down, {image, run});
    for (size_t y = 0; y < height; ++y) {
      loops.from_fine_levels(image + y * stride, plane.subspan(y * width, width));
    }
  }
}

}  // namespace fastread
