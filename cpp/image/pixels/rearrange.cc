#include "image/pixels/rearrange.h"

#include <algorithm>
#include <array>

#include "kernels/kernels.h"

namespace fastread {

Pixels with_channels(const Pixels& in, Region region, size_t channels, Arena& arena) {
  if (in.channels == channels) return in;
  const Pixels out = Pixels::take(region, channels, arena);
  const size_t step = in.channels == 1 ? 0 : 1;  // From red to green to blue.
  uint8_t* to = out.data;
  for (size_t y = region.top; y < region.bottom; ++y) {
    const uint8_t* from = in.at(region.left, y);
    for (size_t x = 0; x < region.width(); ++x, from += in.channels, to += channels) {
      if (channels == 1) {
        *to = static_cast<uint8_t>((from[0] * 19595 + from[1] * 38470 + from[2] * 7471 + 32768) >>
                                   16);
      } else {
        // For RGB, the next pixel overwrites the fourth byte.
        store(to, std::array<uint8_t, 4>{from[0], from[step], from[2 * step], 255});
      }
    }
  }
  return out;
}

Pixels transposed(const Pixels& in, Arena& arena) {
  const Pixels out =
      Pixels::take({0, 0, in.region.height(), in.region.width()}, in.channels, arena);
  uint8_t* to = out.data;
  for (size_t x = 0; x < in.region.width(); ++x) {
    const uint8_t* from = in.data + x * in.channels;
    for (size_t y = 0; y < in.region.height(); ++y, from += in.stride, to += in.channels) {
      store(to, load<uint32_t>(from));  // The next pixel overwrites the surplus bytes.
    }
  }
  return out;
}

Pixels copied(const Pixels& in, Region region, Arena& arena) {
  const Pixels out = Pixels::take(region, in.channels, arena);
  for (size_t y = region.top; y < region.bottom; ++y)
    copy_bytes({in.at(region.left, y), out.stride}, out.at(region.left, y));
  return out;
}

Pixels placed(const Pixels& in, const Inset& inset, Arena& arena) {
  const auto& [size, place, fill, reverse_x, reverse_y] = inset;
  const Pixels out = Pixels::take({0, 0, size.width, size.height}, in.channels, arena);
  if (Size{place.width(), place.height()} != size)
    std::fill(out.data, out.at(0, size.height), fill);
  for (size_t y = 0; y < place.height(); ++y) {
    const Bytes row(in.data + (reverse_y ? place.height() - 1 - y : y) * in.stride,
                    place.width() * in.channels);
    uint8_t* to = out.at(place.left, place.top + y);
    reverse_x ? kernels().reverse_pixels(row, in.channels, to) : copy_bytes(row, to);
  }
  return out;
}

bool is_placed(const Pixels& in, const Inset& inset) {
  return Size{inset.place.width(), inset.place.height()} == inset.size &&
         in.stride == inset.size.width * in.channels && !inset.reverse_x && !inset.reverse_y;
}

}  // namespace fastread
