// One image, from its header to the pixels that a batch wants.
#pragma once

#include "image/resize.h"

namespace fastread {

// What to make of an upright image.
struct Framing {
  Box box;
  Size size;     // Of the result.
  Region place;  // Where the box goes in the result, before any flip.
  bool flip = false;
  Filter filter = Filter::kBilinear;
  size_t channels = 3;
  uint8_t fill = 0;
};

// It borrows the thread's decoders and scratch memory, so a thread has one at a time. Bad data
// throws a Fault.
class OpenImage {
 public:
  // Reads the header only. Without `orient`, the stored image counts as upright.
  OpenImage(Bytes file, bool orient, uint64_t most_pixels);

  Bytes file() const { return file_; }
  // Upright.
  Size size() const;

  int orientation() const { return header_.orientation; }
  void orient(int orientation) { header_.orientation = orientation; }

  // Decodes what the framing needs, once. The result is rows of pixels with no gaps, and lasts as
  // long as this object.
  Bytes render(const Framing& framing);

  // The same for a mask: the numbers that are stored, never blended.
  std::span<const int32_t> render_classes(const Framing& framing, int32_t fill);

  // For more scratch memory of the same lifetime.
  Arena& arena() const { return *arena_; }

 private:
  // A framing, along the stored axes.
  struct Layout {
    Axis across;
    Axis down;
    Region place;  // After any flip.
    bool transposed;
  };
  Layout lay_out(const Framing& framing) const;

  struct Release {
    void operator()(ImageDecoder* decoder) const noexcept { decoder->close(); }
  };

  Bytes file_;
  Arena* arena_;
  std::unique_ptr<ImageDecoder, Release> decoder_;
  Header header_;
};

}  // namespace fastread
