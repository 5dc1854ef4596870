#include "image/crop.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/hash.h"

namespace fastread {
namespace {

constexpr uint64_t kTries = 10;

// The numbers of an image's draws. Each try at a random box takes four, from 1 on.
enum ImageDraw : uint16_t {
  kMirrorX = 0,
  kMirrorY = 41,
  kTransposition = 42,
  kShorterSide = 43,
  kCornerX = 44,
  kCornerY = 45,
  kFirstFrame = 46,
  kCopies = 47,
  kAugmentation = 1000,
};

double aspect_of(Size size) {
  return static_cast<double>(size.width) / static_cast<double>(size.height);
}

// An interval of `length`. `place` runs from 0, at the start of the axis, to 1, at its end.
Interval stretch(double length, double place) {
  const double begin = (1 - length) * place;
  return {begin, begin + length};
}

Box middle_box(Size image, double aspect, double fraction) {
  const double ratio = aspect / aspect_of(image);
  return {stretch(fraction * std::min(1.0, ratio), 0.5),
          stretch(fraction * std::min(1.0, 1 / ratio), 0.5)};
}

}  // namespace

Box center_box(Size image, Size out, double fraction) {
  Box box = middle_box(image, aspect_of(out), fraction);
  const auto width = static_cast<double>(image.width);
  const auto height = static_cast<double>(image.height);
  if (std::abs((box.x.end - box.x.begin) * width - static_cast<double>(out.width)) > 1e-6)
    return box;
  // Nothing needs resizing, so the box snaps to whole pixels: half a pixel's shift would only blur.
  const auto whole = [](size_t length, size_t kept, double scale) {
    const size_t begin = (length - kept) / 2;
    return Interval{static_cast<double>(begin) / scale, static_cast<double>(begin + kept) / scale};
  };
  return {whole(image.width, out.width, width), whole(image.height, out.height, height)};
}

Box random_box(Size image, Range area, Range aspect, uint64_t draws) {
  for (uint64_t first = 1; first < 1 + 4 * kTries; first += 4) {
    const double share = area[0] + (area[1] - area[0]) * unit_draw(draws, first);
    const double ratio =
        aspect[0] * std::pow(aspect[1] / aspect[0], unit_draw(draws, first + 1)) / aspect_of(image);
    const double width = std::sqrt(share * ratio);
    const double height = std::sqrt(share / ratio);
    if (width <= 1 && height <= 1) {
      return {stretch(width, unit_draw(draws, first + 2)),
              stretch(height, unit_draw(draws, first + 3))};
    }
  }
  return middle_box(image, std::clamp(aspect_of(image), aspect[0], aspect[1]), 1);
}

Flip random_flip(uint64_t draws) {
  return {unit_draw(draws, kMirrorX) < 0.5, unit_draw(draws, kMirrorY) < 0.5,
          unit_draw(draws, kTransposition) < 0.5};
}

Size with_shorter_side(Size image, size_t side) {
  return image.width <= image.height ? Size{side, side * image.height / image.width}
                                     : Size{side * image.width / image.height, side};
}

size_t random_side(size_t least, size_t most, size_t step, uint64_t draws) {
  return least + step * below(derive(draws, kShorterSide), (most - least) / step + 1);
}

Corner center_corner(Size image, Size window) {
  const auto start = [](size_t length, size_t kept) {
    if (kept > length) return -static_cast<int64_t>((kept - length) / 2);
    // Halves round to even.
    return static_cast<int64_t>(std::nearbyint(static_cast<double>(length - kept) / 2));
  };
  return {start(image.width, window.width), start(image.height, window.height)};
}

Corner random_corner(Size image, Size window, size_t padding, size_t step, uint64_t draws) {
  const auto start = [&](size_t length, size_t kept, ImageDraw draw) {
    const auto pixels = static_cast<int64_t>(step);
    // The window touches one end of the padded image, or the other. It may be the longer of the
    // two.
    const auto [least, most] = std::minmax(
        {-static_cast<int64_t>(padding) / pixels,
         (static_cast<int64_t>(length + padding) - static_cast<int64_t>(kept)) / pixels});
    const uint64_t places = static_cast<uint64_t>(most - least) + 1;
    return (least + static_cast<int64_t>(below(derive(draws, draw), places))) * pixels;
  };
  return {start(image.width, window.width, kCornerX), start(image.height, window.height, kCornerY)};
}

Cut cut_window(Size image, Size window, Corner corner) {
  // The shown interval, and where it begins and ends in the window.
  const auto along = [](size_t pixels, size_t window_pixels, int64_t start) {
    const auto length = static_cast<int64_t>(pixels);
    const auto kept = static_cast<int64_t>(window_pixels);
    start = std::clamp(start, 1 - kept, length - 1);
    const int64_t begin = std::max<int64_t>(start, 0);
    const int64_t end = std::min(start + kept, length);
    const auto share = [&](int64_t at) {
      return static_cast<double>(at) / static_cast<double>(length);
    };
    return std::tuple(Interval{share(begin), share(end)}, static_cast<size_t>(begin - start),
                      static_cast<size_t>(end - start));
  };
  const auto [x, left, right] = along(image.width, window.width, corner.x);
  const auto [y, top, bottom] = along(image.height, window.height, corner.y);
  return {{x, y}, {left, top, right, bottom}};
}

Region fitted_region(Size image, Size out) {
  // Halves round to even, as in Pillow's ImageOps.pad.
  const auto rounded = [](size_t numerator, size_t denominator) {
    return static_cast<size_t>(
        std::nearbyint(static_cast<double>(numerator) / static_cast<double>(denominator)));
  };
  const size_t width =
      std::clamp<size_t>(rounded(image.width * out.height, image.height), 1, out.width);
  const size_t height =
      std::clamp<size_t>(rounded(image.height * out.width, image.width), 1, out.height);
  const size_t left = rounded(out.width - width, 2);
  const size_t top = rounded(out.height - height, 2);
  return {left, top, left + width, top + height};
}

size_t random_first_frame(size_t spare, uint64_t draws) {
  return below(derive(draws, kFirstFrame), spare + 1);
}

uint64_t augmentation_key(uint64_t draws) { return derive(draws, kAugmentation); }

uint64_t copy_key(uint64_t draws, size_t copies, size_t copy) {
  return derive(derive(derive(draws, kCopies), copies), copy);
}

}  // namespace fastread
