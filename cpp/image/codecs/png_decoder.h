// The PNG decoder, and the choice of who reads its rows. Any thread may call these.
#pragma once

#include "image/codecs/codec.h"
#include "kernels/kernels.h"

namespace fastread {

// Who reads the rows of a PNG. libpng always reads its header.
enum class PngRows : uint8_t {
  kLibrary,
  kFastOrLibrary,  // The fast path, and libpng for what that declines.
  kFast,           // For tests: an image that the fast path declines is a Fault.
};

std::unique_ptr<ImageDecoder> png_decoder_with(PngRows rows, const Kernels& set);

}  // namespace fastread
