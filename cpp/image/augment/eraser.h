// Overwrites rectangles of a finished image.
#pragma once

#include "image/augment/augmentation.h"
#include "kernels/convert.h"

namespace fastread {

// For images of one dtype and layout. It is immutable, so any number of threads may use one at
// once.
class Eraser {
 public:
  Eraser(DType dtype, size_t channels, bool planar);

  // The region must lie within the image. A sample's noise is the same in either layout. An integer
  // dtype takes rounded values, and throws a Fault for one that it cannot hold.
  void erase(const Erasure& erasure, Size size, uint8_t* image) const;

 private:
  void convert(std::span<const float> values, uint8_t* out) const;
  // Writes to the channels from `first_channel` on that share `plane`.
  void fill_with_value(const Erasure& erasure, size_t first_channel, const Pixels& plane) const;
  void fill_with_noise(const Erasure& erasure, size_t first_channel, const Pixels& plane) const;

  DType dtype_;
  size_t channels_;
  size_t channels_per_plane_;
  Converter converter_;
};

}  // namespace fastread
