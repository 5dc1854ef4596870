// The fast path for the pixels of a PNG that is not interlaced.
#pragma once

#include "image/png/samples.h"
#include "io/inflater.h"

namespace fastread {

// Reads one image after another, on the one thread that owns it.
class FastRows {
 public:
  explicit FastRows(const Kernels& set) : set_(&set) {}

  // Fills `out`, which is a region of an image of `size`. `chunks` runs from the first IDAT chunk
  // to the file's end. The whole image is inflated and checked, whatever the region.
  //
  // Returns false if anything is damaged or irregular; libpng must then read the image. The scratch
  // memory that it takes from `arena` is under 9 MiB for any image.
  bool read(Bytes chunks, Size size, const PngSamples& samples, const Pixels& out, Arena& arena);

 private:
  const Kernels* set_;
  std::unique_ptr<Inflater> inflater_;  // At the start of a stream, or null.
};

}  // namespace fastread
