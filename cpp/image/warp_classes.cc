#include "image/warp_classes.h"

namespace fastread {

std::span<const int32_t> warped_classes(std::span<const int32_t> classes, Size size,
                                        std::span<const Affine> warps, int32_t fill, Arena& arena) {
  if (warps.empty()) return classes;
  const std::span back = arena.take<Affine>(warps.size());
  for (size_t i = 0; i < warps.size(); ++i) back[i] = warps[warps.size() - 1 - i].inverse();
  const auto width = static_cast<double>(size.width);
  const auto height = static_cast<double>(size.height);
  // A point is rounded to a pixel only once, so errors do not add up from warp to warp.
  const auto class_at = [&](Point at) {
    for (const Affine& step : back) {
      at = step(at);
      const bool inside = at.x >= 0 && at.x < width && at.y >= 0 && at.y < height;
      if (!inside) return fill;
    }
    return classes[static_cast<size_t>(at.y) * size.width + static_cast<size_t>(at.x)];
  };
  const std::span out = arena.take<int32_t>(classes.size());
  for (size_t y = 0; y < size.height; ++y) {
    for (size_t x = 0; x < size.width; ++x)
      out[y * size.width + x] =
          class_at({static_cast<double>(x) + 0.5, static_cast<double>(y) + 0.5});
  }
  return out;
}

}  // namespace fastread
