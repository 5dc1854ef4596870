#include "image/boxes.h"

#include <algorithm>
#include <vector>

#include "image/turn.h"

namespace fastread {
namespace {

Interval mirrored(Interval stretch) { return {1 - stretch.end, 1 - stretch.begin}; }

// `shown` lands on pixels [first, last) of `length`.
Interval framed(Interval stretch, Interval shown, size_t first, size_t last, size_t length) {
  const auto move = [&](double at) {
    const double share = std::clamp((at - shown.begin) / (shown.end - shown.begin), 0.0, 1.0);
    return (static_cast<double>(first) + share * static_cast<double>(last - first)) /
           static_cast<double>(length);
  };
  return {move(stretch.begin), move(stretch.end)};
}

using Polygon = std::vector<Point>;

// A box that is thinner than this share of the image is what rounding leaves of one outside it.
constexpr double kSliver = 1e-9;

// The part of a convex polygon where `depth`, an affine function of a point, is not negative.
template <typename Depth>
Polygon clipped(const Polygon& polygon, const Depth& depth) {
  Polygon kept;
  for (size_t i = 0; i < polygon.size(); ++i) {
    const Point from = polygon[i];
    const Point to = polygon[(i + 1) % polygon.size()];
    if (depth(from) >= 0) kept.push_back(from);
    if ((depth(from) >= 0) == (depth(to) >= 0)) continue;
    const double share = depth(from) / (depth(from) - depth(to));
    kept.push_back({from.x + (to.x - from.x) * share, from.y + (to.y - from.y) * share});
  }
  return kept;
}

}  // namespace

Box upright_box(Box stored, int orientation) {
  const Turn turn = turn_of(orientation);
  const Box box = turn.transposed ? Box{stored.y, stored.x} : stored;
  return {turn.mirrored_x ? mirrored(box.x) : box.x, turn.mirrored_y ? mirrored(box.y) : box.y};
}

std::optional<Box> framed_box(Box upright, const Framing& framing) {
  const Region& place = framing.place;
  const Interval x = framed(upright.x, framing.box.x, place.left, place.right, framing.size.width);
  const Interval y = framed(upright.y, framing.box.y, place.top, place.bottom, framing.size.height);
  if (x.begin >= x.end || y.begin >= y.end) return std::nullopt;
  const Box box{framing.flip.x ? mirrored(x) : x, framing.flip.y ? mirrored(y) : y};
  return framing.flip.transposed ? Box{box.y, box.x} : box;
}

std::optional<Box> warped_box(Box box, Size size, std::span<const Affine> warps) {
  if (warps.empty()) return box;
  const auto width = static_cast<double>(size.width);
  const auto height = static_cast<double>(size.height);
  // The outline is carried through all the warps. A box around it after each would keep growing.
  Polygon outline{{box.x.begin * width, box.y.begin * height},
                  {box.x.end * width, box.y.begin * height},
                  {box.x.end * width, box.y.end * height},
                  {box.x.begin * width, box.y.end * height}};
  for (const Affine& warp : warps) {
    for (Point& corner : outline) corner = warp(corner);
    outline = clipped(outline, [](Point p) { return p.x; });
    outline = clipped(outline, [](Point p) { return p.y; });
    outline = clipped(outline, [&](Point p) { return width - p.x; });
    outline = clipped(outline, [&](Point p) { return height - p.y; });
  }
  if (outline.empty()) return std::nullopt;
  const auto extent = [&](double Point::* axis, double length) {
    const auto [least, most] = std::ranges::minmax(outline, {}, axis);
    return Interval{std::max(least.*axis / length, 0.0), std::min(most.*axis / length, 1.0)};
  };
  box = {extent(&Point::x, width), extent(&Point::y, height)};
  const bool has_area = box.x.end - box.x.begin > kSliver && box.y.end - box.y.begin > kSliver;
  return has_area ? std::optional(box) : std::nullopt;
}

}  // namespace fastread
