// Writing PNG files of any kind, and decoding one with libpng alone and with the fast path.
#pragma once

#include <zlib.h>

#include "base/error.h"
#include "base/hash.h"
#include "decoded_text.h"
#include "image/codecs/png_decoder.h"

namespace fastread {

inline std::string big_endian(size_t value) {
  std::string bytes;
  for (int shift = 24; shift >= 0; shift -= 8) bytes += static_cast<char>(value >> shift);
  return bytes;
}

inline constexpr std::string_view kPngSignature = "\x89PNG\r\n\x1a\n";

inline std::string png_chunk(std::string_view type, std::string_view body) {
  const std::string both = concat(type, body);
  return big_endian(body.size()) + both +
         big_endian(crc32_z(0, as_bytes(both).data(), both.size()));
}

inline std::string deflated(std::string_view plain, int level = 1) {
  uLongf size = compressBound(plain.size());
  std::string stream(size, '\0');
  compress2(reinterpret_cast<uint8_t*>(stream.data()), &size, as_bytes(plain).data(), plain.size(),
            level);
  return stream.substr(0, size);
}

// The bytes of one row, with the byte that names its filter.
inline size_t png_stride(size_t width, size_t color_type, size_t bits) {
  const size_t samples = color_type == 2 ? 3 : color_type == 4 ? 2 : color_type == 6 ? 4 : 1;
  return 1 + ceil_div(width * samples * bits, 8);
}

// Returns the layout and pixels of a region that `key` picks at random, or else the error's
// message. Key 0 picks the whole image. The request's own region is not used.
inline std::string png_decoded_by(ImageDecoder& decoder, Bytes file, DecodeRequest request,
                                  uint64_t key, size_t most_pixels = SIZE_MAX) {
  static Arena arena;
  arena.reset();
  return decoded_or_error(decoder, file, most_pixels, arena, [&](Size stored) {
    const auto [width, height] = stored;
    const auto draw = [&](size_t bound) {
      return key == 0 ? 0 : below(key = derive(key, 0), bound);
    };
    Region& region = request.region = {draw(width), draw(height)};
    region.right = width - draw(width - region.left);
    region.bottom = height - draw(height - region.top);
    const Pixels pixels = decoder.decode(request, arena);
    return concat(pixels.samples(), pixels.wide ? " wide: " : " narrow: ") +
           rows_of(pixels, region);
  });
}

// Every kind of request that the engine makes.
inline constexpr std::array<DecodeRequest, 4> kPngRequests{
    {{1, {}, 1}, {1, {}, 3}, {1, {}, 4}, {1, {}, 1, /*as_stored=*/true}}};

// Whether libpng refused the Huffman codes of a block. ISA-L lets some ill-formed sets of codes
// pass, and the fast path then gives the image if both of its checksums hold.
inline bool is_about_codes(std::string_view outcome) {
  return outcome.starts_with("is a damaged PNG image (IDAT: invalid") &&
         outcome.find(" set)") != std::string_view::npos;
}

}  // namespace fastread
