#include "image/augment/warp.h"

#include <cmath>

namespace fastread {
namespace {

// Whether a shift is by whole pixels, but for the rounding errors of making a map.
bool is_whole(double shift) { return std::abs(shift - std::round(shift)) < 1e-9; }

// Moves elements `by` places towards the end, and fills the places that they leave.
void slide(MutableBytes bytes, ptrdiff_t by, uint8_t fill) {
  const auto gap = static_cast<size_t>(std::abs(by));
  const size_t kept = bytes.size() - gap;
  std::memmove(bytes.data() + (by > 0 ? gap : 0), bytes.data() + (by > 0 ? 0 : gap), kept);
  std::ranges::fill(by > 0 ? bytes.first(gap) : bytes.last(gap), fill);
}

void shift_whole_pixels(Canvas& canvas, Point by, uint8_t fill) {
  const auto [width, height] = canvas.size();
  const auto within = [](double shift, size_t length) {
    return std::lround(
        std::clamp(shift, -static_cast<double>(length), static_cast<double>(length)));
  };
  const ptrdiff_t right = within(by.x, width);
  const ptrdiff_t down = within(by.y, height);
  for (size_t channel = 0; channel < canvas.channels(); ++channel) {
    const MutableBytes plane = canvas.plane(channel);
    if (down != 0) slide(plane, down * static_cast<ptrdiff_t>(width), fill);
    for (size_t y = 0; right != 0 && y < height; ++y) {
      slide(plane.subspan(y * width, width), right, fill);
    }
  }
}

PairedPlanes pair_planes(Canvas& canvas) {
  const auto [width, height] = canvas.size();
  PairedPlanes paired{nullptr, width, height, canvas.channels()};
  uint16_t* row = canvas.scratch<uint16_t>(paired.plane_size() * paired.channels).data();
  paired.entries = row;
  for (size_t channel = 0; channel < paired.channels; ++channel) {
    const Bytes plane = canvas.plane(channel);
    for (size_t y = 0; y <= height; ++y, row += paired.stride()) {
      canvas.loops().pair_rows(plane.subspan((std::max<size_t>(y, 1) - 1) * width, width),
                               &plane[std::min(y, height - 1) * width], row + 1);
      row[0] = row[1];
      row[width + 1] = row[width];
    }
  }
  return paired;
}

void interpolate(Canvas& canvas, const Affine& source_of, uint8_t fill) {
  const auto [width, height] = canvas.size();
  const PairedPlanes paired = pair_planes(canvas);
  std::ranges::fill(canvas.planes(), fill);
  const Point corner{static_cast<double>(width), static_cast<double>(height)};
  for (size_t y = 0; y < height; ++y) {
    const auto source = [&](size_t x) {
      return source_of({static_cast<double>(x) + 0.5, static_cast<double>(y) + 0.5});
    };
    const auto inside = [&](Point p) {
      return p.x >= 0 && p.x < corner.x && p.y >= 0 && p.y < corner.y;
    };
    size_t first = 0;
    size_t end = width;
    while (first < end && !inside(source(first))) ++first;
    while (first < end && !inside(source(end - 1))) --end;
    const Point start = source(first);
    canvas.loops().sample_line(paired, {start.x, start.y, source_of.xx, source_of.yx}, end - first,
                               canvas.planes().data() + y * width + first, canvas.area());
  }
}

// Replaces each colour with change(colour, alpha).
template <typename Change>
void change_by_alpha(Canvas& canvas, Change change) {
  const Bytes alpha = canvas.plane(3);
  for (size_t color = 0; color < 3; ++color) {
    const MutableBytes plane = canvas.plane(color);
    std::ranges::transform(plane, alpha, plane.begin(), change);
  }
}

}  // namespace

void warp(Canvas& canvas, const Affine& map, uint8_t fill) {
  if (canvas.channels() == 4) {
    change_by_alpha(canvas, [](uint8_t level, uint8_t alpha) {
      return static_cast<uint8_t>((level * alpha + 127) / 255);
    });
  }
  if (map == Affine{.x0 = map.x0, .y0 = map.y0} && is_whole(map.x0) && is_whole(map.y0)) {
    shift_whole_pixels(canvas, {map.x0, map.y0}, fill);
  } else {
    interpolate(canvas, map.inverse(), fill);
  }
  if (canvas.channels() == 4) {
    change_by_alpha(canvas, [](uint8_t level, uint8_t alpha) {
      return alpha == 0 ? level : static_cast<uint8_t>(std::min(255 * level / alpha, 255));
    });
  }
}

}  // namespace fastread
