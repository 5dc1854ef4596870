#include "base/utf8.h"

#include <algorithm>
#include <array>
#include <locale>

namespace fastread {
namespace {

bool is_ascii(std::string_view text) {
  unsigned char bits = 0;
  for (const char byte : text) bits |= static_cast<unsigned char>(byte);  // Becomes vector code.
  return bits < 0x80;
}

// Older libstdc++ decodes surrogates, whose first two bytes are ED A0 to ED BF.
size_t bytes_before_surrogate(std::string_view text) {
  size_t at = text.find('\xed');
  while (at < text.size() && static_cast<unsigned char>(text[at + 1]) < 0xa0)
    at = text.find('\xed', at + 1);
  return std::min(at, text.size());
}

}  // namespace

size_t valid_utf8_bytes(std::string_view text) {
  if (is_ascii(text)) return text.size();
  using Utf8Codec = std::codecvt<char32_t, char8_t, std::mbstate_t>;
  static const auto& codec = std::use_facet<Utf8Codec>(std::locale::classic());
  const auto* const begin = reinterpret_cast<const char8_t*>(std::to_address(text.begin()));
  const char8_t* next = begin;
  std::array<char32_t, 256> codes;
  char32_t* written = nullptr;
  std::mbstate_t state{};
  do {
    codec.in(state, next, begin + text.size(), next, codes.data(), codes.data() + codes.size(),
             written);
  } while (written == codes.data() + codes.size());
  return bytes_before_surrogate(text.substr(0, static_cast<size_t>(next - begin)));
}

}  // namespace fastread
