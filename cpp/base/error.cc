#include "base/error.h"

#include <algorithm>
#include <bit>
#include <system_error>

#include "base/redact.h"
#include "base/utf8.h"

namespace fastread {
namespace {

// The length of the printable UTF-8 character at the start of `text`, or 0.
size_t character_length(std::string_view text) {
  const auto first = static_cast<uint8_t>(text[0]);
  const auto length = static_cast<size_t>(std::max(std::countl_one(first), 1));
  const std::string_view character = text.substr(0, length);
  if (valid_utf8_bytes(character) != length) return 0;
  // U+007F to U+009F are control characters too, and UTF-8 sorts as its code points do.
  return first < ' ' || (character >= "\x7f" && character < "\xc2\xa0") ? 0 : length;
}

}  // namespace

std::string describe(const Place& place) {
  std::string path = printable(redacted_name(place.path));
  if (!place.record) return path;
  if (!place.offset) return concat(path, " (row ", *place.record, ')');
  return concat(path, ": record ", *place.record, " at byte ", *place.offset);
}

DataError::DataError(Place place, std::string_view problem)
    : std::runtime_error(concat(describe(place), ": ", place.key ? quote(*place.key) + " " : "",
                                redacted_text(problem))),
      place_(std::move(place)) {
  place_.path = redacted_name(place_.path);
}

DataError Fault::at(Place place) const {
  place.key = key_;
  return {std::move(place), what()};
}

std::string printable(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string out;
  while (!text.empty()) {
    if (const size_t length = character_length(text)) {
      out += text.substr(0, length);
      text.remove_prefix(length);
    } else {
      const auto byte = static_cast<uint8_t>(text[0]);
      out += {'\\', 'x', kDigits[byte >> 4], kDigits[byte & 15]};
      text.remove_prefix(1);
    }
  }
  return out;
}

std::string quote(std::string_view text) { return concat('"', printable(text), '"'); }

std::string memory_message(const std::bad_alloc& error) {
  if (dynamic_cast<const OutOfMemory*>(&error) != nullptr) return error.what();
  return concat("fastread ran out of memory; ", kMemoryCure);
}

std::string system_message(int code) { return std::generic_category().message(code); }

}  // namespace fastread
