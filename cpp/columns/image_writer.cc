#include "columns/image_writer.h"

#include <algorithm>
#include <bit>

#include "base/uncached.h"
#include "image/augment/operations.h"

namespace fastread {

ImageWriter::ImageWriter(const PlanNode& image, const Recipe& recipe, DType dtype)
    : dtype_(dtype),
      channels_(image.count("channels", 1)),
      planar_(image.flag("planar")),
      changes_pixels_(recipe.may_change_pixels()),
      fill_(static_cast<uint8_t>(image.count("fill"))),
      eraser_(dtype_, channels_, planar_) {
  const std::vector<double> mean = image.reals("mean");
  const std::vector<double> std = image.reals("std");
  if ((!mean.empty() && mean.size() != channels_) || std.size() != mean.size()) {
    throw_bad_plan("image");
  }
  const size_t runs = planar_ && !mean.empty() ? channels_ : 1;
  const size_t each = mean.size() / runs;
  for (size_t run = 0; run < runs; ++run) {
    const auto run_mean = std::span(mean).subspan(run * each, each);
    const auto run_std = std::span(std).subspan(run * each, each);
    converters_.emplace_back(DType::kUint8, dtype_, run_mean, run_std);
    if (is_float(dtype_)) deep_converters_.emplace_back(DType::kFloat32, dtype_, run_mean, run_std);
  }
}

void ImageWriter::write(OpenImage& image, const Framing& framing, const Augmentation& augmentation,
                        uint8_t* out, bool stream) const {
  if (keeps_depth(image.header())) {
    const DeepForm form{planar_, !is_float(dtype_)};
    return write_deep(image.render_deep(framing, form), framing.size, augmentation, out);
  }
  write_bytes(image.render(framing), framing.size, augmentation, out, stream, image.arena());
}

void ImageWriter::write_bytes(Bytes pixels, Size size, const Augmentation& augmentation,
                              uint8_t* out, bool stream, Arena& arena) const {
  if ((planar_ && channels_ > 1) || !augmentation.operations.empty()) {
    Canvas canvas(pixels, size, channels_, arena);
    if (!augmentation.operations.empty()) run_operations(augmentation.operations, fill_, canvas);
    pixels = planar_ ? canvas.planes() : canvas.interleaved();
  }
  const size_t count = pixels.size() / converters_.size();
  for (size_t i = 0; i < converters_.size(); ++i) {
    converters_[i].convert_unpublished(&pixels[i * count], count, out + i * count * size_of(dtype_),
                                       stream);
  }
  // Erasures cover little, and converting around them would break the runs of whole cache lines. No
  // streamed store may be left to land on one.
  if (stream && !augmentation.erasures.empty()) publish_uncached();
  for (const Erasure& erasure : augmentation.erasures) eraser_.erase(erasure, size, out);
}

void ImageWriter::write_deep(std::span<const float> levels, Size size,
                             const Augmentation& augmentation, uint8_t* out) const {
  if (dtype_ == DType::kUint16) {
    // Adding 2^23 rounds as lrint does, and leaves the whole number in the low bits, with no call.
    std::ranges::transform(levels, reinterpret_cast<uint16_t*>(out), [](float level) {
      return static_cast<uint16_t>(std::bit_cast<uint32_t>(level + 0x1p23F));
    });
  } else {
    const size_t count = levels.size() / deep_converters_.size();
    for (size_t i = 0; i < deep_converters_.size(); ++i) {
      deep_converters_[i].convert(reinterpret_cast<const uint8_t*>(&levels[i * count]), count,
                                  out + i * count * size_of(dtype_));
    }
  }
  for (const Erasure& erasure : augmentation.erasures) eraser_.erase(erasure, size, out);
}

}  // namespace fastread
