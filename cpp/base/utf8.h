// Checking UTF-8, with the standard library's decoder. For any thread.
#pragma once

#include <cstddef>
#include <string_view>

namespace fastread {

// The bytes at the start of `text` that are whole, valid characters. As in Python, overlong forms
// and surrogates are not valid.
size_t valid_utf8_bytes(std::string_view text);

inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
inline std::string_view without_byte_order_mark(std::string_view text) {
  return text.substr(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
}

}  // namespace fastread
