// The last part of an image's way: from framed pixels to its place in the batch.
#pragma once

#include "image/augment/augmentation.h"
#include "image/augment/eraser.h"
#include "kernels/convert.h"
#include "plan/plan.h"

namespace fastread {

// Augments, normalises and lays out pixels. An image column owns it. Immutable.
class ImageWriter {
 public:
  explicit ImageWriter(const PlanNode& image);

  DType dtype() const { return dtype_; }
  bool planar() const { return planar_; }
  size_t bytes_of(Size size) const {
    return size.width * size.height * channels_ * size_of(dtype_);
  }

  // `pixels` are interleaved, have no gaps, and are left as they are. They lie in an Arena, so
  // vector code may read past their end. With `stream`, stores may bypass the cache, and the
  // caller must publish them with an UncachedWrites.
  void write(Bytes pixels, Size size, const Augmentation& augmentation, uint8_t* out, bool stream,
             Arena& arena) const;
  // For an image of over 8 bits, whose `levels` are in the output's layout already. It takes only
  // the augmentation's erasures.
  void write_deep(std::span<const float> levels, Size size, const Augmentation& augmentation,
                  uint8_t* out) const;

 private:
  DType dtype_;
  size_t channels_;
  bool planar_;
  uint8_t fill_;
  Eraser eraser_;
  // Normalised planes have a converter each. Otherwise all channels share one.
  std::vector<Converter> converters_;
  std::vector<Converter> deep_converters_;
};

}  // namespace fastread
