#include "image/codecs/metadata.h"

#include <optional>

#include "base/text.h"

namespace fastread {
namespace {

enum TagType : uint8_t {
  kShortTag = 3,
  kLongTag = 4,
  kRationalTag = 5,
  kSignedByteTag = 6,
  kSignedLongTag = 9,
  kSignedRationalTag = 10,
};

struct Tag {
  uint32_t type;
  uint32_t value;
};

std::optional<Tag> orientation_tag(Bytes exif) {
  constexpr uint32_t kOrientationTag = 0x112;
  while (as_text(exif).starts_with(std::string_view("Exif\0\0", 6))) exif = exif.subspan(6);
  const bool big_endian = as_text(exif).starts_with("MM");
  if (!big_endian && !as_text(exif).starts_with("II")) return std::nullopt;
  // Anything out of range reads as 0.
  const auto number = [&](size_t at, size_t size) {
    uint32_t value = 0;
    for (size_t i = 0; at + size <= exif.size() && i < size; ++i) {
      value = value << 8 | exif[big_endian ? at + i : at + size - 1 - i];
    }
    return value;
  };
  size_t entry = size_t{number(4, 4)} + 2;
  for (uint32_t left = number(entry - 2, 2); left > 0 && entry < exif.size(); --left, entry += 12) {
    if (number(entry, 2) != kOrientationTag) continue;
    const uint32_t type = number(entry + 2, 2);
    if (type == kRationalTag || type == kSignedRationalTag) {
      const size_t at = number(entry + 8, 4);
      const uint32_t divisor = number(at + 4, 4);
      return Tag{type, divisor != 0 && number(at, 4) % divisor == 0 ? number(at, 4) / divisor : 0};
    }
    const bool is_long = type == kLongTag || type == kSignedLongTag;
    return Tag{type, number(entry + 8, is_long ? 4 : type == kSignedByteTag ? 1 : 2)};
  }
  return std::nullopt;
}

// XMP writes the orientation as an attribute or as an element.
uint32_t xmp_orientation(std::string_view xmp) {
  constexpr std::string_view kName = "tiff:Orientation";
  for (size_t at = 0; (at = xmp.find(kName)) != std::string_view::npos;) {
    xmp.remove_prefix(at + kName.size());
    const size_t digit = xmp.starts_with("=\"") ? 2 : xmp.starts_with('>') ? 1 : xmp.size();
    if (digit < xmp.size() && is_ascii_digit(xmp[digit]))
      return static_cast<uint32_t>(xmp[digit] - '0');
  }
  return 1;
}

}  // namespace

void Metadata::add_segment(Bytes segment) {
  if (exif.empty() && as_text(segment).starts_with("Exif")) exif = segment;
  if (as_text(segment).starts_with("http://ns.adobe.com/xap/1.0/")) xmp = segment;
}

int Metadata::orientation() const {
  const std::optional<Tag> tag = orientation_tag(exif);
  const uint32_t value = tag ? tag->value : xmp_orientation(as_text(xmp));
  return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
}

}  // namespace fastread
