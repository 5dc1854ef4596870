#include "image/framing.h"

#include <utility>

#include "image/turn.h"

namespace fastread {

Region Framing::flipped_place() const {
  Region to = place;
  if (flip.x) to = {size.width - to.right, to.top, size.width - to.left, to.bottom};
  if (flip.y) to = {to.left, size.height - to.bottom, to.right, size.height - to.top};
  return flip.transposed ? Region{to.top, to.left, to.bottom, to.right} : to;
}

Affine Framing::matrix(Size upright) const {
  // The scale and the shift of one axis.
  const auto along = [](Interval shown, size_t length, size_t first, size_t kept, size_t out,
                        bool mirrored) {
    const double per_share = static_cast<double>(kept) / (shown.end - shown.begin);
    const double scale = per_share / static_cast<double>(length);
    const double shift = static_cast<double>(first) - shown.begin * per_share;
    return mirrored ? std::pair(-scale, static_cast<double>(out) - shift) : std::pair(scale, shift);
  };
  const auto [xx, x0] = along(box.x, upright.width, place.left, place.width(), size.width, flip.x);
  const auto [yy, y0] =
      along(box.y, upright.height, place.top, place.height(), size.height, flip.y);
  return flip.transposed ? Affine{0, yy, y0, xx, 0, x0} : Affine{xx, 0, x0, 0, yy, y0};
}

Placement placement_of(const Framing& framing, Size upright, int orientation) {
  const Turn turn = turn_of(orientation);
  const Region& place = framing.place;
  Axis across{upright.width, framing.box.x, place.width(), turn.mirrored_x, framing.flip.x};
  Axis down{upright.height, framing.box.y, place.height(), turn.mirrored_y, framing.flip.y};
  if (turn.transposed) std::swap(across, down);
  return {across, down, framing.flipped_place(), turn.transposed != framing.flip.transposed};
}

}  // namespace fastread
