#include "image/open_image.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "image/formats.h"
#include "image/rearrange.h"
#include "image/turn.h"

namespace fastread {
namespace {

// A JPEG is shrunk while it is decoded only if the filter then still has this much shrinking to do,
// which hides the difference.
constexpr double kLeastScaleLeft = 3;

struct ThreadTools {
  Arena arena;
  std::array<std::unique_ptr<ImageDecoder>, kFormatCount> decoders;
};

ThreadTools& tools() {
  thread_local ThreadTools tools;
  return tools;
}

ImageDecoder* decoder_for(Bytes file) {
  const Format& format = usable_format(file);
  auto& decoder = tools().decoders[static_cast<size_t>(&format - formats().data())];
  if (!decoder) decoder = format.make();
  return decoder.get();
}

int32_t class_of(const uint8_t* pixel, const Pixels& pixels) {
  const auto sample = [&](size_t i) {
    return pixels.wide ? pixel[2 * i] << 8 | pixel[2 * i + 1] : pixel[i];
  };
  const bool coloured = pixels.channels > 2 && (sample(0) != sample(1) || sample(0) != sample(2));
  if (coloured) {
    throw Fault(
        "is a colour image, so it holds no class numbers; save it as a palette or gray PNG");
  }
  return sample(0);
}

}  // namespace

OpenImage::OpenImage(Bytes file, bool orient, uint64_t most_pixels)
    : file_(file), arena_(&tools().arena), decoder_(decoder_for(file)) {
  arena_->reset();
  header_ = decoder_->open(file, *arena_);
  if (!orient) header_.orientation = 1;
  const auto [width, height] = header_.size;
  if (width == 0 || height == 0) throw Fault("is an image with no pixels; replace or remove it");
  if (width * height > most_pixels) {
    throw Fault(concat("claims to be ", width, " by ", height, " pixels, over the limit of ",
                       most_pixels, "; if it really is, raise Image's max_pixels"));
  }
}

Size OpenImage::size() const {
  return turn_of(header_.orientation).transposed ? Size{header_.size.height, header_.size.width}
                                                 : header_.size;
}

OpenImage::Layout OpenImage::lay_out(const Framing& framing) const {
  const Turn turn = turn_of(header_.orientation);
  Region place = framing.place;
  Axis across{size().width, framing.box.x, place.width(), turn.mirrored_x, framing.flip};
  Axis down{size().height, framing.box.y, place.height(), turn.mirrored_y, false};
  if (turn.transposed) std::swap(across, down);
  if (framing.flip) {
    place = {framing.size.width - place.right, place.top, framing.size.width - place.left,
             place.bottom};
  }
  return {across, down, place, turn.transposed};
}

std::span<const int32_t> OpenImage::render_classes(const Framing& framing, int32_t fill) {
  const auto [across, down, place, turned] = lay_out(framing);
  const AxisFilter columns(across, 1, Filter::kNearest, *arena_);
  const AxisFilter rows(down, 1, Filter::kNearest, *arena_);
  const Region region{columns.begin, rows.begin, columns.end, rows.end};
  const Pixels pixels = decoder_->decode({1, region, 1, /*as_stored=*/true}, *arena_);
  const std::span classes = arena_->take<int32_t>(framing.size.width * framing.size.height);
  std::ranges::fill(classes, fill);
  const size_t x_step = turned ? framing.size.width : 1;
  const size_t y_step = turned ? 1 : framing.size.width;
  int32_t* corner = &classes[place.top * framing.size.width + place.left];
  for (size_t y = 0; y < down.out; ++y) {
    const uint8_t* row = pixels.at(columns.begin, rows.begin + rows.taps.first[y]);
    for (size_t x = 0; x < across.out; ++x) {
      corner[y * y_step + x * x_step] =
          class_of(row + columns.taps.first[x] * pixels.channels, pixels);
    }
  }
  return classes;
}

Bytes OpenImage::render(const Framing& framing) {
  const auto [across, down, place, turned] = lay_out(framing);
  size_t shrink = 1;
  const double most_shrink =
      std::min({across.scale() / kLeastScaleLeft, down.scale() / kLeastScaleLeft, 8.0});
  while (header_.can_shrink && framing.filter != Filter::kNearest &&
         static_cast<double>(2 * shrink) <= most_shrink) {
    shrink *= 2;
  }
  const AxisFilter columns(across, shrink, framing.filter, *arena_);
  const AxisFilter rows(down, shrink, framing.filter, *arena_);
  const Region region{columns.begin, rows.begin, columns.end, rows.end};

  Pixels pixels = decoder_->decode({shrink, region, framing.channels}, *arena_);
  pixels = resize(with_channels(pixels, region, framing.channels, *arena_), columns, rows, *arena_);
  if (turned) pixels = transposed(pixels, *arena_);
  pixels = placed(pixels, place, framing.size, framing.fill, *arena_);
  return {pixels.data, pixels.stride * framing.size.height};
}

}  // namespace fastread
