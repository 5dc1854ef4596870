#include "image/open_image.h"

#include <algorithm>

#include "base/error.h"
#include "image/pixels/rearrange.h"

namespace fastread {
namespace {

// A JPEG is decoded at a smaller scale only if the resizing filter still has to shrink it by this
// factor, which hides the difference.
constexpr double kLeastScaleLeft = 3;

constexpr uint32_t kBlankLevels = 7;  // An image whose colours are all this close is blank.

void copy_classes(const uint8_t* row, const AxisFilter& columns, int32_t* out, size_t x_step) {
  const Taps taps = columns.taps;
  if (columns.copies && x_step == 1) {
    std::copy_n(row, taps.outputs, out);
  } else {
    for (size_t x = 0; x < taps.outputs; ++x) out[x * x_step] = row[taps.first[x]];
  }
}

uint32_t class_of(const uint8_t* pixel, const Pixels& pixels, MaskReading reading) {
  const auto sample = [&](size_t i) { return pixels.sample(pixel, i); };
  uint32_t level = sample(reading.alpha ? 3 : 0);
  if (!reading.alpha && pixels.samples() > 2 && (level != sample(1) || level != sample(2))) {
    if (!reading.threshold) {
      throw Fault(
          "is a colour image, so it holds no class numbers; save it as a palette or gray PNG, "
          R"(or use Mask(channel="alpha") if they lie there)");
    }
    level = std::max({level, sample(1), sample(2)});
  }
  return reading.threshold ? static_cast<uint32_t>(level >= *reading.threshold) : level;
}

// Reads a byte of each cache line. This loop has many misses in flight, where resizing would wait
// for them a few at a time. Prefetch instructions in its place gain under half as much.
void read_into_cpu_cache(const Pixels& pixels) {
  constexpr size_t kMostBytes = 4 * kMiB;  // More would be evicted before it is used.
  const size_t row_bytes = pixels.region.width() * pixels.channels;
  if (row_bytes * pixels.region.height() > kMostBytes) return;
  for (size_t y = 0; y < pixels.region.height(); ++y) {
    const volatile uint8_t* row = pixels.data + y * pixels.stride;
    for (size_t at = 0; at < row_bytes + kCacheLine - 1; at += kCacheLine) (void)row[at];
  }
}

}  // namespace

OpenImage::OpenImage(Bytes file, const OpenOptions& options)
    : file_(file), arena_(&thread_arena()), shared_(options.shared) {
  arena_->reset();
  if (options.raw) {
    raw_.emplace(*options.raw);
  } else if (options.cache != nullptr && options.cache->cache != nullptr) {
    cache_ = options.cache;
    content_ = fingerprint(file);
  }
  const Header* cached = cache_ != nullptr ? cache_->cache->header(content_) : nullptr;
  header_ = cached != nullptr ? *cached : open_decoder();
  if (options.orient) orientation_ = header_.orientation;
  const auto [width, height] = header_.size;
  if (width == 0 || height == 0) throw Fault("is an image with no pixels; replace or remove it");
  if (__uint128_t{width} * height > options.most_pixels) {
    throw Fault(concat("claims to be ", width, " by ", height, " pixels, over the limit of ",
                       options.most_pixels, "; if it really is, raise Image's max_pixels"));
  }
}

Header OpenImage::open_decoder() {
  decoder_.reset();
  decoder_.reset(raw_ ? &*raw_ : &thread_decoder(file_));
  return decoder_->open(file_, *arena_);
}

Pixels OpenImage::decode(const DecodeRequest& request, SharedDecodes* shared) {
  if (cache_ == nullptr) return decode_file(request, shared);
  if (const std::optional<Pixels> whole = cache_->cache->find(content_, request)) {
    ++cache_->hits;
    from_cache_ = true;
    read_into_cpu_cache(whole->part(request.region));
    return *whole;
  }
  ++cache_->misses;
  if (cache_->cache->has_room(header_, request)) {
    if (const std::optional<Pixels> whole = decode_into_cache(request, shared)) return *whole;
  }
  return decode_file(request, shared);
}

Pixels OpenImage::decode_file(const DecodeRequest& request, SharedDecodes* shared) {
  if (!decoder_ && open_decoder().size != header_.size)
    throw Fault("changed while it was read; leave the data alone while a loader runs");
  return shared != nullptr ? shared->decode(file_, header_.size, request, *decoder_)
                           : decoder_->decode(request, *arena_);
}

std::optional<Pixels> OpenImage::decode_into_cache(const DecodeRequest& request,
                                                   SharedDecodes* shared) {
  try {
    const Pixels whole = decode_file(whole_image(header_.size, request), shared);
    // A mapped file may have been overwritten meanwhile.
    if (fingerprint(file_) == content_) cache_->cache->add(content_, header_, request, whole);
    return whole;
  } catch (const Fault&) {
    decoder_.reset();  // The damage may lie outside the region, where it is no error.
    return std::nullopt;
  }
}

bool OpenImage::only_in_alpha(const Pixels& colors, uint32_t tolerance) {
  // Any part of a blank image passes this test, so it does not matter which part `colors` is.
  if (!header_.has_alpha || !is_one_color(colors, 2 * tolerance)) return false;
  decoder_.reset();
  const Pixels all = decode({1, {0, 0, header_.size.width, header_.size.height}, 4}, nullptr);
  return all.samples() == 4 && is_one_color(all, tolerance) && alpha_varies(all, header_.white / 8);
}

Pixels OpenImage::decode_picture(const Framing& framing, size_t shrink, Region region) {
  const bool with_alpha = framing.channels == 4 || (framing.background && header_.has_alpha);
  const Pixels pixels = decode({shrink, region, with_alpha ? 4 : framing.channels}, shared_);
  if (!with_alpha && only_in_alpha(pixels, kBlankLevels)) {
    throw Fault(
        "has its picture only in the alpha channel, so it would be blank; lay it on a colour, as "
        "with Image(background=255)");
  }
  return pixels;
}

Pixels OpenImage::decode_bytes(const Framing& framing, size_t shrink, Region region,
                               bool weighted) {
  Pixels pixels = decode_picture(framing, shrink, region);
  if (pixels.wide) pixels = narrowed(pixels, header_.white, region, *arena_);
  if (header_.has_alpha && pixels.channels == 4 && (framing.background || weighted)) {
    if (raw_ || shared_ != nullptr || from_cache_) pixels = copied(pixels, region, *arena_);
    framing.background ? lay_on(*framing.background, pixels, region) : premultiply(pixels, region);
  }
  return with_channels(pixels, region, framing.channels, *arena_).part(region);
}

std::span<const int32_t> OpenImage::render_classes(const Framing& framing, int32_t fill,
                                                   MaskReading reading) {
  if (reading.alpha && !header_.has_alpha)
    throw Fault("has no alpha channel; leave out Mask's channel=");
  const Placement placement = lay_out(framing);
  const AxisFilter columns(placement.across, 1, Filter::kNearest, *arena_);
  const AxisFilter rows(placement.down, 1, Filter::kNearest, *arena_);
  const Region region{columns.begin, rows.begin, columns.end, rows.end};
  const Pixels pixels =
      decode({1, region, reading.alpha ? 4U : 1U, /*as_stored=*/!reading.alpha}, shared_);
  if (!reading.alpha && only_in_alpha(pixels, 0))
    throw Fault(R"(has its shapes only in the alpha channel; use Mask(channel="alpha"))");
  if (header_.lossy && !reading.alpha && !reading.threshold) {
    throw Fault(
        "is a JPEG or another lossy image, whose levels are no class numbers; use "
        "Mask(threshold=128) for two classes, or save the masks as PNG");
  }
  const std::span classes = arena_->take<int32_t>(framing.size.width * framing.size.height);
  std::ranges::fill(classes, fill);
  const size_t x_step = placement.transposed ? framing.size.width : 1;
  for (size_t y = 0; y < placement.down.out; ++y) {
    const uint8_t* row = pixels.at(columns.begin, rows.begin + rows.taps.first[y]);
    int32_t* out = &classes[placement.offset(0, y, framing.size.width)];
    if (pixels.channels == 1 && !reading.threshold) {  // Most masks: a byte is a class.
      copy_classes(row, columns, out, x_step);
      continue;
    }
    for (size_t x = 0; x < placement.across.out; ++x) {
      out[x * x_step] = static_cast<int32_t>(
          class_of(row + columns.taps.first[x] * pixels.channels, pixels, reading));
    }
  }
  return classes;
}

std::span<const float> OpenImage::render_deep(const Framing& framing, DeepForm form) {
  const Placement placement = lay_out(framing);
  const AxisFilter columns(placement.across, 1, framing.filter, *arena_, /*deep=*/true);
  const AxisFilter rows(placement.down, 1, framing.filter, *arena_, /*deep=*/true);
  const Pixels pixels =
      decode_picture(framing, 1, {columns.begin, rows.begin, columns.end, rows.end});
  return fastread::render_deep(pixels, header_.white, framing, placement, columns, rows, form,
                               *arena_);
}

Bytes OpenImage::render(const Framing& framing) {
  const Placement placement = lay_out(framing);
  const bool filtered = !placement.across.on_whole_pixels() || !placement.down.on_whole_pixels();
  const Pixels pixels = filtered ? resample(framing, placement) : copy_window(framing, placement);
  return {pixels.data, pixels.stride * framing.size.height};
}

Pixels OpenImage::copy_window(const Framing& framing, const Placement& placement) {
  const auto& [across, down, place, turned] = placement;
  const size_t left = across.first_pixel();
  const size_t top = down.first_pixel();
  Pixels pixels = decode_bytes(framing, 1, {left, top, left + across.out, top + down.out}, false);
  Inset inset{framing.size, place, framing.fill, across.reversed(), down.reversed()};
  if (turned) {
    pixels = transposed(raw_ ? copied(pixels, pixels.region, *arena_) : pixels, *arena_);
    std::swap(inset.reverse_x, inset.reverse_y);
  }
  return !raw_ && is_placed(pixels, inset) ? pixels : placed(pixels, inset, *arena_);
}

Pixels OpenImage::resample(const Framing& framing, const Placement& placement) {
  const auto& [across, down, place, turned] = placement;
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

  const bool weighted = header_.has_alpha && !framing.background && framing.channels == 4 &&
                        (columns.taps.count > 1 || rows.taps.count > 1);
  Pixels pixels = decode_bytes(framing, shrink, region, weighted);
  if (raw_) pixels = copied(pixels, region, *arena_);
  // If the image is stored on its side, its stored rows become the upright image's columns.
  const bool across_first = framing.across_first && !turn_of(orientation_).transposed;
  pixels = (across_first ? resize_across_first : resize)(pixels, columns, rows, *arena_);
  if (weighted) unpremultiply(pixels);
  if (turned) pixels = transposed(pixels, *arena_);
  const Inset inset{framing.size, place, framing.fill};
  return is_placed(pixels, inset) ? pixels : placed(pixels, inset, *arena_);
}

}  // namespace fastread
