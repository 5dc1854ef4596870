// With the fast path, any file gives what libpng alone gives: pixels or error.
#include "png_pair.h"
#include "support.h"

namespace fastread {
namespace {

constexpr size_t kMostPixels = 20'000;

size_t number_at(std::string_view text, size_t at) {
  return __builtin_bswap32(load<uint32_t>(as_bytes(text).data() + at));
}

// A stream that fits the image of `header`, with `pattern` over and over as its rows.
std::string stream_for(std::string_view header, std::string_view pattern) {
  if (header.size() != 13 || pattern.empty()) return "";
  const size_t width = number_at(header, 0);
  const size_t height = number_at(header, 4);
  if (width == 0 || width * height > kMostPixels) return "";
  const size_t stride = png_stride(width, as_bytes(header)[9], as_bytes(header)[8] % 32);
  std::string rows;
  while (rows.size() < stride * height) rows += pattern;
  rows.resize(stride * height);
  for (size_t y = 0; y < height; ++y)
    rows[y * stride] = static_cast<char>(as_bytes(rows)[y * stride] % 5);
  return deflated(rows, 0);
}

// The fuzzer cannot guess a checksum. So each chunk whose CRC starts with an even byte gets the
// right one, and a chunk of type ROWS becomes an IDAT with a valid stream.
std::string repaired(std::string_view input) {
  std::string file(kPngSignature);
  std::string_view header;
  input.remove_prefix(std::min(input.size(), file.size()));
  while (input.size() >= 12 && number_at(input, 0) <= input.size() - 12) {
    const std::string_view type = input.substr(4, 4);
    const std::string_view body = input.substr(8, number_at(input, 0));
    if (type == "IHDR") header = body;
    if (type == "ROWS") {
      file += png_chunk("IDAT", stream_for(header, body));
    } else if (input[8 + body.size()] % 2 == 0) {
      file += png_chunk(type, body);
    } else {
      file += input.substr(0, 12 + body.size());
    }
    input.remove_prefix(12 + body.size());
  }
  return file += input;
}

}  // namespace

void fuzz(Bytes input) {
  // The decoders are reused from file to file, as a worker's are.
  static const auto theirs = png_decoder_with(PngRows::kLibrary, kernels());
  static const std::array ours{png_decoder(),
                               png_decoder_with(PngRows::kFastOrLibrary, *supported_kernels()[0])};
  const std::string file = repaired(as_text(input));
  const uint64_t key = kernels().crc32c(input);
  const auto decoded = [&](ImageDecoder& decoder) {
    return png_decoded_by(decoder, as_bytes(file), kPngRequests[key % 4], key / 4 % 2 * key,
                          kMostPixels);
  };
  const std::string expected = decoded(*theirs);
  check(decoded(*ours[key / 8 % 2]) == expected || is_about_codes(expected));
}

}  // namespace fastread
