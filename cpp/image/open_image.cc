#include "image/open_image.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "image/formats.h"
#include "image/rearrange.h"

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

// How the upright axes lie on the stored ones, for each EXIF orientation.
struct Turn {
  bool transposed;
  bool mirrored_x;
  bool mirrored_y;
};
constexpr auto kTurns = std::to_array<Turn>({{false, false, false},
                                             {false, true, false},
                                             {false, true, true},
                                             {false, false, true},
                                             {true, false, false},
                                             {true, true, false},
                                             {true, true, true},
                                             {true, false, true}});

Turn turn_of(const Header& header) { return kTurns[static_cast<size_t>(header.orientation - 1)]; }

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
  return turn_of(header_).transposed ? Size{header_.size.height, header_.size.width} : header_.size;
}

Bytes OpenImage::render(const Framing& framing) {
  const Turn turn = turn_of(header_);
  Region place = framing.place;
  Axis across{size().width, framing.box.x, place.width(), turn.mirrored_x, framing.flip};
  Axis down{size().height, framing.box.y, place.height(), turn.mirrored_y, false};
  if (turn.transposed) std::swap(across, down);
  if (framing.flip) {
    place = {framing.size.width - place.right, place.top, framing.size.width - place.left,
             place.bottom};
  }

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
  if (turn.transposed) pixels = transposed(pixels, *arena_);
  pixels = placed(pixels, place, framing.size, framing.fill, *arena_);
  return {pixels.data, pixels.stride * framing.size.height};
}

}  // namespace fastread
