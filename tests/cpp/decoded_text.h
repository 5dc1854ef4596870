// What a decoder makes of a file, as a string that tests can compare.
#pragma once

#include "base/error.h"
#include "image/codecs/codec.h"

namespace fastread {

inline std::string rows_of(const Pixels& pixels, Region region) {
  std::string rows;
  for (size_t y = region.top; y < region.bottom; ++y)
    rows += as_text({pixels.at(region.left, y), region.width() * pixels.channels});
  return rows;
}

// Opens the file, and returns `decode(stored size)`, or else the error's message.
template <typename Decode>
std::string decoded_or_error(ImageDecoder& decoder, Bytes file, size_t most_pixels, Arena& arena,
                             const Decode& decode) {
  std::string out;
  try {
    const Size stored = decoder.open(file, arena).size;
    if (stored.width * stored.height > most_pixels) throw Fault("too large");
    out = decode(stored);
  } catch (const Fault& fault) {
    out = fault.what();
  }
  decoder.close();
  return out;
}

}  // namespace fastread
