#include "image/augment/eraser.h"

#include <cmath>

#include "base/hash.h"
#include "base/repeat.h"
#include "kernels/augment_kernels.h"

namespace fastread {

Eraser::Eraser(DType dtype, size_t channels, bool planar)
    : dtype_(dtype),
      channels_(channels),
      channels_per_plane_(planar ? 1 : channels),
      converter_(is_float(dtype) ? DType::kFloat32 : DType::kInt64, dtype) {}

void Eraser::erase(const Erasure& erasure, Size size, uint8_t* image) const {
  if (erasure.region.width() == 0 || erasure.region.height() == 0) return;
  const size_t pixel_bytes = channels_per_plane_ * size_of(dtype_);
  Pixels plane{image, {0, 0, size.width, size.height}, pixel_bytes, size.width * pixel_bytes};
  for (size_t channel = 0; channel < channels_; channel += channels_per_plane_) {
    erasure.value ? fill_with_value(erasure, channel, plane)
                  : fill_with_noise(erasure, channel, plane);
    plane.data += plane.stride * size.height;
  }
}

void Eraser::convert(std::span<const float> values, uint8_t* out) const {
  if (is_float(dtype_)) {
    return converter_.convert(reinterpret_cast<const uint8_t*>(values.data()), values.size(), out);
  }
  for (const float value : values) {
    const int64_t whole = std::llround(value);
    converter_.convert(reinterpret_cast<const uint8_t*>(&whole), 1, out);
    out += size_of(dtype_);
  }
}

void Eraser::fill_with_value(const Erasure& erasure, size_t first_channel,
                             const Pixels& plane) const {
  const Region region = erasure.region;
  const MutableBytes row(plane.at(region.left, region.top), region.width() * plane.channels);
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): erase() has checked.
  convert(std::span(*erasure.value).subspan(first_channel, channels_per_plane_), row.data());
  repeat_start(row, plane.channels);
  for (size_t y = region.top + 1; y < region.bottom; ++y) copy_bytes(row, plane.at(region.left, y));
}

void Eraser::fill_with_noise(const Erasure& erasure, size_t first_channel,
                             const Pixels& plane) const {
  constexpr size_t kRun = 256;
  const AugmentKernels& loops = augment_kernels(kernels());
  const Region region = erasure.region;
  std::array<float, kRun> noise;
  std::array<float, 4 * kRun> values;
  for (size_t y = region.top; y < region.bottom; ++y) {
    for (size_t x = region.left; x < region.right; x += kRun) {
      const size_t count = std::min(kRun, region.right - x);
      const uint64_t run_key = derive(derive(erasure.noise_key, y), x);
      for (size_t c = 0; c < channels_per_plane_; ++c) {
        loops.draw_normals(derive(run_key, first_channel + c), std::span(noise).first(count));
        for (size_t i = 0; i < count; ++i) values[i * channels_per_plane_ + c] = noise[i];
      }
      convert(std::span(values).first(count * channels_per_plane_), plane.at(x, y));
    }
  }
}

}  // namespace fastread
