#include "image/decoder.h"

namespace fastread {

int exif_orientation(Bytes exif) {
  constexpr uint32_t kOrientationTag = 0x112;
  constexpr uint32_t kLongType = 4;
  if (as_text(exif).starts_with(std::string_view("Exif\0\0", 6))) exif = exif.subspan(6);
  const bool big_endian = as_text(exif).starts_with("MM");
  if (!big_endian && !as_text(exif).starts_with("II")) return 1;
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
    const uint32_t value = number(entry + 8, number(entry + 2, 2) == kLongType ? 4 : 2);
    return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
  }
  return 1;
}

}  // namespace fastread
