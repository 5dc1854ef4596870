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

// A box that is thinner than this share of the image is what rounding leaves of one outside it. The
// sides of a wider one stay apart as float32.
constexpr double kSliver = 2e-7;

bool has_area(Box box) {
  return box.x.end - box.x.begin > kSliver && box.y.end - box.y.begin > kSliver;
}

Interval within_image(Interval stretch) {
  return {std::clamp(stretch.begin, 0.0, 1.0), std::clamp(stretch.end, 0.0, 1.0)};
}

bool touch(Interval one, Interval other) {
  return one.begin <= other.end + kSliver && other.begin <= one.end + kSliver;
}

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

Box framed_box(Box upright, const Framing& framing) {
  const Region& place = framing.place;
  const Interval x = framed(upright.x, framing.box.x, place.left, place.right, framing.size.width);
  const Interval y = framed(upright.y, framing.box.y, place.top, place.bottom, framing.size.height);
  const Box box{framing.flip.x ? mirrored(x) : x, framing.flip.y ? mirrored(y) : y};
  return framing.flip.transposed ? Box{box.y, box.x} : box;
}

// Returns nothing if the warps move all of the box out of the image.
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
  return Box{extent(&Point::x, width), extent(&Point::y, height)};
}

}  // namespace

Box upright_box(Box stored, int orientation) {
  const Turn turn = turn_of(orientation);
  const Box box = turn.transposed ? Box{stored.y, stored.x} : stored;
  return {turn.mirrored_x ? mirrored(box.x) : box.x, turn.mirrored_y ? mirrored(box.y) : box.y};
}

std::optional<Box> moved_box(Box upright, const Framing& framing, std::span<const Affine> warps,
                             bool keep_empty) {
  const Box inside{within_image(upright.x), within_image(upright.y)};
  const bool stays_empty = keep_empty && !has_area(inside);
  const Box cropped = framed_box(upright, framing);
  const bool in_view = stays_empty
                           ? touch(inside.x, framing.box.x) && touch(inside.y, framing.box.y)
                           : has_area(cropped);
  const std::optional<Box> box = in_view ? warped_box(cropped, framing.size, warps) : std::nullopt;
  return box && (stays_empty || has_area(*box)) ? box : std::nullopt;
}

}  // namespace fastread
