#include "image/plain_jpeg.h"

#include <algorithm>
#include <array>

#include "image/codecs/damage.h"

namespace fastread {
namespace {

enum Marker : uint8_t {
  kBaseline = 0xc0,
  kExtended = 0xc1,
  kHuffmanTables = 0xc4,
  kFirstRestart = 0xd0,
  kEndOfImage = 0xd9,
  kStartOfScan = 0xda,
  kQuantTables = 0xdb,
  kRestartInterval = 0xdd,
  kApp0 = 0xe0,
  kApp14 = 0xee,
  kApp15 = 0xef,
  kComment = 0xfe,
};

// The number of components in a frame header, or 0 if their precision or sampling is unusual.
size_t plain_components(Bytes frame) {
  // 4:4:4, 4:2:2, 4:2:0 and 4:4:0.
  constexpr std::array<uint8_t, 4> kLumaSamplings{0x11, 0x21, 0x22, 0x12};
  if (frame.size() < 9 || frame[0] != 8) return 0;
  if (frame[5] == 1) return frame[7] == 0x11 ? 1 : 0;
  // Other numbers than 1, 2 and 3 may stand for RGB.
  const bool ycbcr =
      frame[5] == 3 && frame.size() >= 15 && frame[6] == 1 && frame[9] == 2 && frame[12] == 3;
  return ycbcr && std::ranges::count(kLumaSamplings, frame[7]) != 0 && frame[10] == 0x11 &&
                 frame[13] == 0x11
             ? 3
             : 0;
}

// Whether the scan reaches its end marker with no stray marker or run of zeros. Corrupt data soon
// contains a marker that has no place in a scan.
bool runs_to_the_end(Bytes scan, bool restarts) {
  const std::string_view text = as_text(scan);
  size_t restarts_seen = 0;
  for (size_t at = 0; (at = text.find('\xff', at)) < text.size() && at + 1 < text.size(); at += 2) {
    const uint8_t marker = scan[at + 1];
    if (marker == 0) continue;
    if (marker == kEndOfImage) return at != 0 && !has_hole(scan.first(at));
    if (!restarts || marker != kFirstRestart + restarts_seen++ % 8) return false;
  }
  return false;
}

bool is_metadata(uint8_t marker) {
  return marker == kComment || (marker >= kApp0 && marker <= kApp15);
}

// What the segments before the scan have said.
struct Preamble {
  size_t components = 0;
  bool huffman_tables = false;
  bool restarts = false;

  // Notes one segment. Returns false if a plain JPEG cannot have it.
  bool take(uint8_t marker, Bytes segment) {
    switch (marker) {
      case kBaseline:
      case kExtended:
        components = plain_components(segment);
        return components != 0;
      case kHuffmanTables:
        huffman_tables = true;
        return true;
      case kRestartInterval:
        restarts = true;
        return true;
      case kApp14:  // The last byte of an Adobe segment is 1 for YCbCr.
        return !as_text(segment).starts_with("Adobe") || (segment.size() > 11 && segment[11] == 1);
      default:
        return marker == kQuantTables || is_metadata(marker);
    }
  }
};

}  // namespace

std::vector<Bytes> plain_jpeg_parts(Bytes file) {
  if (!as_text(file).starts_with("\xff\xd8")) return {};
  Preamble preamble;
  std::vector<Bytes> parts{file.first(2)};
  for (Bytes rest = file.subspan(2); rest.size() >= 4 && rest[0] == 0xff;) {
    const uint8_t marker = rest[1];
    const size_t length = size_t{rest[2]} << 8 | rest[3];
    if (length < 2 || 2 + length > rest.size()) return {};
    const Bytes segment = rest.subspan(4, length - 2);
    if (!is_metadata(marker)) parts.push_back(rest.first(2 + length));
    rest = rest.subspan(2 + length);
    if (marker == kStartOfScan) {
      parts.push_back(rest);
      const bool plain = preamble.huffman_tables && preamble.components != 0 && !segment.empty() &&
                         segment[0] == preamble.components &&
                         runs_to_the_end(rest, preamble.restarts);
      if (!plain) return {};
      return parts;
    }
    if (!preamble.take(marker, segment)) return {};
  }
  return {};
}

}  // namespace fastread
