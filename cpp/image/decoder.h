// What every image format's decoder offers.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/arena.h"
#include "image/orientation.h"

namespace fastread {

struct Size {
  size_t width = 0;
  size_t height = 0;
  bool operator==(const Size&) const = default;
};

// Whole pixels: columns [left, right) of rows [top, bottom).
struct Region {
  size_t left = 0;
  size_t top = 0;
  size_t right = 0;
  size_t bottom = 0;

  size_t width() const { return right - left; }
  size_t height() const { return bottom - top; }
};

// Part of an image, as gray, RGB or RGBA bytes in an arena.
struct Pixels {
  uint8_t* data = nullptr;
  Region region;
  size_t channels = 0;
  size_t stride = 0;
  bool wide = false;  // Samples are big-endian 16 bits, and `channels` counts bytes.

  static Pixels take(Region region, size_t channels, Arena& arena) {
    const size_t stride = region.width() * channels;
    return {arena.take<uint8_t>(stride * region.height()).data(), region, channels, stride};
  }
  // By position in the whole image.
  uint8_t* at(size_t x, size_t y) const {
    return data + (y - region.top) * stride + (x - region.left) * channels;
  }

  // Of one pixel.
  size_t samples() const { return wide ? channels / 2 : channels; }
  // Sample `i`, counting from the first of `pixel`.
  uint32_t sample(const uint8_t* pixel, size_t i) const {
    return wide ? uint32_t{pixel[2 * i]} << 8 | pixel[2 * i + 1] : pixel[i];
  }
  void set_sample(uint8_t* pixel, size_t i, uint32_t value) const {
    if (wide) pixel[2 * i] = static_cast<uint8_t>(value >> 8);
    pixel[wide ? 2 * i + 1 : i] = static_cast<uint8_t>(value);
  }
};

struct Header {
  Size size;            // As stored.
  int orientation = 1;  // EXIF's, from 1 to 8.
  bool can_shrink = false;
  uint32_t white = 255;  // The highest level. With any other, the decoder gives wide pixels.
  bool has_alpha = false;
  bool lossy = false;

  bool deep() const { return white != 255; }
};

struct DecodeRequest {
  size_t shrink = 1;  // 1, or with can_shrink 2, 4 or 8. Sizes are divided by it and rounded up.
  Region region;      // Of the shrunk image.
  size_t channels = 3;
  bool as_stored = false;  // Palette numbers are not looked up, nor samples scaled.
};

// For one thread, and used for image after image. Bad data throws a Fault.
class ImageDecoder {
 public:
  ImageDecoder() = default;
  ImageDecoder(const ImageDecoder&) = delete;
  ImageDecoder& operator=(const ImageDecoder&) = delete;
  virtual ~ImageDecoder() = default;

  // Takes no memory that depends on the image's size. `file` and all that is in `arena` must stay
  // until close().
  virtual Header open(Bytes file, Arena& arena) = 0;
  // Gives at least the region, with the channels asked for or whichever suit the format.
  virtual Pixels decode(const DecodeRequest& request, Arena& arena) = 0;
  // Follows every open(), whether or not anything failed.
  virtual void close() noexcept {}
};

// Who decodes a JPEG's Huffman codes, where ours can.
enum class Huffman : uint8_t {
  kLibrary,
  kOursIfItPays,
  kOurs,
};
// FASTREAD_HUFFMAN's choice. An unknown one throws std::invalid_argument.
Huffman chosen_huffman();
// Whether the libjpeg that this process has loaded is libjpeg-turbo. The system may put another,
// such as jpegli, in the place of the one that the engine was compiled with.
bool libjpeg_is_turbo();

std::unique_ptr<ImageDecoder> jpeg_decoder_with(Huffman huffman);
inline std::unique_ptr<ImageDecoder> jpeg_decoder() { return jpeg_decoder_with(chosen_huffman()); }
std::unique_ptr<ImageDecoder> png_decoder();
std::unique_ptr<ImageDecoder> webp_decoder();
std::unique_ptr<ImageDecoder> gif_decoder();
std::unique_ptr<ImageDecoder> bmp_decoder();
std::unique_ptr<ImageDecoder> pnm_decoder();
std::unique_ptr<ImageDecoder> tiff_decoder();
std::unique_ptr<ImageDecoder> avif_decoder();

// Faults are worded to follow a key, or "the file".
[[noreturn]] void throw_damaged(std::string_view format, std::string_view detail);
[[noreturn]] void throw_unsupported(std::string_view kind);

inline constexpr std::string_view kCutShort = "it is cut short";
inline constexpr std::string_view kBlankEnd = "its end is blank";

// Whether data ends as it does where a download into a file of full size has stopped.
inline bool ends_in_zeros(Bytes data) {
  constexpr size_t kRun = 64;
  return data.size() > kRun &&
         as_text(data.last(kRun)).find_first_not_of('\0') == std::string::npos;
}

// The `index`th number of `bits` bits, counting from the top of the first byte.
inline uint8_t packed_number(const uint8_t* bytes, size_t index, size_t bits) {
  const size_t shift = 8 - bits - index * bits % 8;
  return static_cast<uint8_t>(bytes[index * bits / 8] >> shift & ((1 << bits) - 1));
}

}  // namespace fastread
