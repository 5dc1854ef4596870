// The interface of every image format's decoder.
#pragma once

#include <memory>

#include "image/pixels/pixels.h"

namespace fastread {

// What is known of an image before its pixels are decoded.
struct Header {
  Size size;                // As stored, before any orientation is applied.
  int orientation = 1;      // EXIF's, from 1 to 8.
  bool can_shrink = false;  // Whether the format decodes at 1/2, 1/4 and 1/8 scale.
  // The highest sample value. Unless it is 255, the decoder gives wide pixels.
  uint32_t white = 255;
  bool has_alpha = false;
  bool lossy = false;
  bool gray = false;  // Known only for JPEG and PNG.

  // Whether samples need more than one byte, or another scale than 0 to 255.
  bool deep() const { return white != 255; }
};

struct DecodeRequest {
  size_t shrink = 1;  // 1, or with can_shrink 2, 4 or 8. Sizes are divided by it and rounded up.
  Region region;      // In pixels of the shrunk image.
  size_t channels = 3;
  bool as_stored = false;  // Gives palette indices rather than colours, and does not scale samples.
};

// The request for all of an image of that stored size, in the same form.
inline DecodeRequest whole_image(Size size, DecodeRequest request) {
  request.region = {0, 0, ceil_div(size.width, request.shrink),
                    ceil_div(size.height, request.shrink)};
  return request;
}

// Decodes one image after another, on the one thread that owns it. Bad data throws a Fault.
class ImageDecoder {
 public:
  ImageDecoder() = default;
  ImageDecoder(const ImageDecoder&) = delete;
  ImageDecoder& operator=(const ImageDecoder&) = delete;
  virtual ~ImageDecoder() = default;

  // Reads the header, and allocates nothing that depends on the image's size. `file` and the
  // contents of `arena` must stay valid until close().
  virtual Header open(Bytes file, Arena& arena) = 0;
  // Decodes at least the requested region. The channels are those requested, or whichever suit the
  // format.
  virtual Pixels decode(const DecodeRequest& request, Arena& arena) = 0;
  // Must follow every open(), whether or not anything failed.
  virtual void close() noexcept {}
};

// The libraries behind WebP, GIF, TIFF and AVIF are optional; image/formats.cc knows which of these
// functions a build has. JPEG is in jpeg.h.
std::unique_ptr<ImageDecoder> png_decoder();
std::unique_ptr<ImageDecoder> webp_decoder();
std::unique_ptr<ImageDecoder> gif_decoder();
std::unique_ptr<ImageDecoder> bmp_decoder();
std::unique_ptr<ImageDecoder> pnm_decoder();
std::unique_ptr<ImageDecoder> tiff_decoder();
std::unique_ptr<ImageDecoder> avif_decoder();

// The `index`th sample of `bits` bits, counting from the top bit of the first byte.
inline uint8_t packed_sample(const uint8_t* bytes, size_t index, size_t bits) {
  const size_t shift = 8 - bits - index * bits % 8;
  return static_cast<uint8_t>(bytes[index * bits / 8] >> shift & ((1 << bits) - 1));
}

}  // namespace fastread
