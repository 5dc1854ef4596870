// What the engine tells DALI about each picture: one frame of one copy of a row's image. These are
// plain values of floats alone, which _gpu/work.py reads by position. Pairs are (y, x).
#pragma once

#include <array>

#include "columns/tensor.h"
#include "image/pixels/pixels.h"

namespace fastread {

// What a picture's bytes are.
enum class GpuRoute : uint8_t {
  kJpeg,      // A file, for the GPU to decode.
  kCopy,      // One pixel that is not used. An earlier picture has the file.
  kPixels,    // Framed and augmented, in 8 bits, with the channels last.
  kFinished,  // Normalised and erased too, in the output's layout, as float32 or uint8.
};

struct GpuPicture {
  using Pair = std::array<float, 2>;

  float route;
  float source;  // For kCopy, how many pictures earlier the file is.

  // In pixels of the image as it is stored, before any EXIF orientation.
  Pair stored;
  Pair region_start;  // The part that must be decoded.
  Pair region_size;
  Pair box_start;  // What to resize. If it starts after its end, that axis is mirrored.
  Pair box_end;
  Pair resized;

  float transposed;  // Whether the axes are swapped after that.
  Pair corner;       // Where the result goes in the padding.

  // The picture keeps `own_share`, and takes the rest and all of a box from its partner.
  float partner;  // How many rows later that is. It may be negative.
  float own_share;
  Pair pasted_start;
  Pair pasted_size;
};

// One slot for a step on 8-bit pixels.
struct GpuOperation {
  float choice;  // Which of the slot's steps runs, from 1; or 0 for none.
  // The step's amount. For a warp, the matrix that takes (x, y, 1) of the output to the input.
  std::array<float, 6> values;
};

// One slot for an erasure. An empty region erases nothing.
struct GpuErasure {
  GpuPicture::Pair start;
  GpuPicture::Pair size;
  std::array<float, 4> value;
};

// The outputs of a column of GPU images. Each has an entry for each row.
enum GpuOutput : uint8_t {
  kGpuBytes,       // A list, with a list of each picture's bytes.
  kGpuPictures,    // (rows, pictures) of GpuPicture.
  kGpuOperations,  // (rows, pictures, slots) of GpuOperation.
  kGpuErasures,    // (rows, pictures, slots) of GpuErasure.
  kGpuSize,        // It has no elements: its shape is (rows, height, width, 0).
  kGpuOutputs,
};

// `outputs` are the column's.
inline Size gpu_picture_size(std::span<const Tensor> outputs) {
  const std::vector<int64_t>& dims = outputs[kGpuSize].shape;
  return {static_cast<size_t>(dims[2]), static_cast<size_t>(dims[1])};
}

// Returns one row of a tensor of one of the structs above.
template <typename Entry>
std::span<Entry> gpu_entries(const Tensor& tensor, size_t row) {
  const size_t count =
      element_count(std::span(tensor.shape).subspan(1)) * sizeof(float) / sizeof(Entry);
  return {tensor.data<Entry>() + row * count, count};
}

inline GpuPicture::Pair gpu_pair(size_t y, size_t x) {
  return {static_cast<float>(y), static_cast<float>(x)};
}

}  // namespace fastread
