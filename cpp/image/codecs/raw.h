// Bare pixels, for Image(raw=): rows of interleaved 8-bit samples, with no header.
#pragma once

#include "image/codecs/codec.h"

namespace fastread {

struct RawShape {
  Size size;
  size_t channels = 3;  // 1, 3 or 4.
};

// Its pixels are a view of the file, which must have the shape's number of bytes. So they must not
// be changed, and unlike an Arena's, have no slack for vector code to read.
class RawDecoder final : public ImageDecoder {
 public:
  explicit RawDecoder(RawShape shape) : shape_(shape) {}

  Header open(Bytes file, Arena& /*arena*/) override {
    file_ = file;
    return {.size = shape_.size, .has_alpha = shape_.channels == 4};
  }

  Pixels decode(const DecodeRequest& /*request*/, Arena& /*arena*/) override {
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): Pixels has no read-only form.
    return {const_cast<uint8_t*>(file_.data()),
            {0, 0, shape_.size.width, shape_.size.height},
            shape_.channels,
            shape_.size.width * shape_.channels};
  }

 private:
  RawShape shape_;
  Bytes file_;
};

}  // namespace fastread
