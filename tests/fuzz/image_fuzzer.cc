// Any file, through any framing, gives pixels of the right size or a Fault.
#include <algorithm>

#include "base/error.h"
#include "base/hash.h"
#include "image/open_image.h"
#include "image/plain_jpeg.h"
#include "support.h"

void fastread::fuzz(Bytes input) {
  plain_jpeg_parts(input);
  uint64_t key = kernels().crc32c(input);
  const auto draw = [&](size_t bound) { return below(key = derive(key, 0), bound); };
  SharedDecodes shared;
  try {
    OpenImage image(input, {true, 100'000, {}, draw(4) == 0 ? &shared : nullptr});
    const Size size = draw(4) == 0 ? image.size() : Size{1 + draw(40), 1 + draw(40)};
    Framing framing{{},
                    size,
                    {0, 0, size.width, size.height},
                    {draw(2) == 0, draw(2) == 0, size.width == size.height && draw(2) == 0},
                    static_cast<Filter>(draw(3)),
                    std::array<size_t, 3>{1, 3, 4}[draw(3)]};
    const size_t crop = draw(6);
    if (crop == 1) framing.box = center_box(image.size(), size, 0.875);
    if (crop == 2) framing.box = random_box(image.size(), {0.01, 1}, {0.2, 5}, key);
    if (crop == 3) framing.place = fitted_region(image.size(), size);
    if (crop >= 4) {
      framing.across_first = crop == 5;
      const Size whole = crop == 5 ? with_shorter_side(image.size(), 1 + draw(60)) : image.size();
      const Cut cut = cut_window(whole, size, random_corner(whole, size, draw(50), 1, key));
      framing.box = cut.box;
      framing.place = cut.place;
    }
    if (draw(4) == 0) framing.background = Background{1, 2, 3};
    const size_t area = size.width * size.height;
    if (draw(8) == 0) {
      const MaskReading reading{draw(3) == 0, draw(2) == 0 ? std::optional(9U) : std::nullopt};
      return check(image.render_classes(framing, 0, reading).size() == area);
    }
    if (image.header().deep() && draw(2) == 0) {
      const std::span levels = image.render_deep(framing, {draw(2) == 0, false});
      check(levels.size() == area * framing.channels);
      return check(std::ranges::all_of(levels, [](float x) { return x >= 0 && x <= 255; }));
    }
    const Bytes pixels = image.render(framing);
    check(pixels.size() == area * framing.channels);
    kernels().crc32c(pixels);
  } catch (const Fault&) {
  }
}
