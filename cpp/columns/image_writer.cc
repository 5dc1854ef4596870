#include "columns/image_writer.h"

#include <algorithm>
#include <cmath>

#include "image/augment/operations.h"

namespace fastread {

ImageWriter::ImageWriter(const PlanNode& image)
    : dtype_(dtype_named(image.text("dtype"))),
      channels_(image.count("channels", 1)),
      planar_(image.flag("planar")),
      fill_(static_cast<uint8_t>(image.count("fill"))),
      eraser_(dtype_, channels_, planar_) {
  const std::vector<double> mean = image.reals("mean");
  const std::vector<double> std = image.reals("std");
  if ((!mean.empty() && mean.size() != channels_) || std.size() != mean.size()) {
    throw_bad_plan("image");
  }
  const size_t each = planar_ ? std::min<size_t>(mean.size(), 1) : mean.size();
  for (size_t plane = 0; plane < (planar_ ? channels_ : 1); ++plane) {
    converters_.emplace_back(DType::kUint8, dtype_, std::span(mean).subspan(plane * each, each),
                             std::span(std).subspan(plane * each, each));
    if (!is_float(dtype_)) continue;
    deep_converters_.emplace_back(DType::kFloat32, dtype_,
                                  std::span(mean).subspan(plane * each, each),
                                  std::span(std).subspan(plane * each, each));
  }
}

void ImageWriter::write(Bytes pixels, Size size, const Augmentation& augmentation, uint8_t* out,
                        bool stream, Arena& arena) const {
  if (converters_.size() > 1 || !augmentation.operations.empty()) {
    Canvas canvas(pixels, size, channels_, arena);
    if (!augmentation.operations.empty()) run_operations(augmentation.operations, fill_, canvas);
    pixels = planar_ ? canvas.planes() : canvas.interleaved();
  }
  const size_t count = pixels.size() / converters_.size();
  for (size_t i = 0; i < converters_.size(); ++i) {
    converters_[i].convert(&pixels[i * count], count, out + i * count * size_of(dtype_), stream);
  }
  // A streamed conversion ends with a fence, so none of its stores can land on an erasure.
  for (const Erasure& erasure : augmentation.erasures) eraser_.erase(erasure, size, out);
}

void ImageWriter::write_deep(std::span<const float> levels, Size size,
                             const Augmentation& augmentation, uint8_t* out) const {
  if (dtype_ == DType::kUint16) {
    std::ranges::transform(levels, reinterpret_cast<uint16_t*>(out),
                           [](float level) { return static_cast<uint16_t>(std::lrint(level)); });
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
