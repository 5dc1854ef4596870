// Turns a framed image into its elements of the batch.
#pragma once

#include "image/augment/eraser.h"
#include "image/augment/recipe.h"
#include "image/open_image.h"
#include "kernels/convert.h"
#include "plan/plan.h"

namespace fastread {

// Augments, normalises and lays out pixels. An image column owns it. Immutable.
class ImageWriter {
 public:
  ImageWriter(const PlanNode& image, const Recipe& recipe, DType dtype);

  DType dtype() const { return dtype_; }
  bool planar() const { return planar_; }
  size_t bytes_of(Size size) const {
    return size.width * size.height * channels_ * size_of(dtype_);
  }

  // Whether write() keeps more than 8 bits of the image.
  bool keeps_depth(const Header& header) const {
    return header.deep() && dtype_ != DType::kUint8 && !changes_pixels_;
  }

  // Renders the image into `out`. With `stream`, stores may bypass the cache, and the caller must
  // publish them with an UncachedWrites.
  void write(OpenImage& image, const Framing& framing, const Augmentation& augmentation,
             uint8_t* out, bool stream) const;

 private:
  // `pixels` are interleaved, have no gaps, and are left as they are. They lie in an Arena, so
  // vector code may read past their end.
  void write_bytes(Bytes pixels, Size size, const Augmentation& augmentation, uint8_t* out,
                   bool stream, Arena& arena) const;
  // For an image of over 8 bits, whose `levels` are in the output's layout already. It takes only
  // the augmentation's erasures.
  void write_deep(std::span<const float> levels, Size size, const Augmentation& augmentation,
                  uint8_t* out) const;

  DType dtype_;
  size_t channels_;
  bool planar_;
  bool changes_pixels_;
  uint8_t fill_;
  Eraser eraser_;
  // Normalised planes have a converter each. Otherwise all channels share one.
  std::vector<Converter> converters_;
  std::vector<Converter> deep_converters_;
};

}  // namespace fastread
