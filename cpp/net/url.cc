#include "net/url.h"

#include <algorithm>
#include <cstdint>

namespace fastread {
namespace {

bool is_letter_or_digit(char c) {
  return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

template <typename Keep>
std::string escaped(std::string_view text, const Keep& keep) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  std::string out;
  for (const char c : text) {
    const auto byte = static_cast<uint8_t>(c);
    if (keep(c)) {
      out += c;
    } else {
      out += {'%', kDigits[byte >> 4], kDigits[byte & 15]};
    }
  }
  return out;
}

}  // namespace

std::string_view trimmed(std::string_view entry) {
  constexpr std::string_view kSpace = " \t\r\n";
  if (entry.starts_with("\xef\xbb\xbf")) entry.remove_prefix(3);
  entry.remove_prefix(std::min(entry.find_first_not_of(kSpace), entry.size()));
  return entry.substr(0, entry.find_last_not_of(kSpace) + 1);
}

bool is_url(std::string_view entry) {
  entry = trimmed(entry);
  const auto scheme =
      static_cast<size_t>(std::ranges::find_if_not(entry, is_letter_or_digit) - entry.begin());
  return scheme != 0 && entry.substr(scheme).starts_with("://");
}

std::string redacted(std::string_view entry) {
  if (!is_url(entry)) return std::string(entry);
  entry = trimmed(entry);
  if (entry.starts_with("s3://") || entry.starts_with("gs://")) return std::string(entry);
  const size_t host = entry.find("://") + 3;
  std::string_view rest = entry.substr(host);
  if (const size_t user = rest.substr(0, rest.find('/')).rfind('@');
      user != std::string_view::npos) {
    rest.remove_prefix(user + 1);
  }
  const size_t query = rest.find_first_of("?#");
  return std::string(entry.substr(0, host))
      .append(rest.substr(0, query))
      .append(query == std::string_view::npos ? "" : "?...");
}

std::string escaped_url(std::string_view url) {
  const size_t path = std::min(url.find_first_of("/?", url.find("://") + 3), url.size());
  return std::string(url.substr(0, path)) +
         escaped(url.substr(path), [](char c) { return c > ' ' && c < 0x7f; });
}

std::string escaped_name(std::string_view name) {
  return escaped(name, [](char c) {
    return is_letter_or_digit(c) || std::string_view("-._~/").find(c) != std::string_view::npos;
  });
}

std::string lower_case(std::string_view text) {
  std::string out(text);
  for (char& c : out) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return out;
}

}  // namespace fastread
