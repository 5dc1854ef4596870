#include "base/error.h"

#include <system_error>

#include "base/redact.h"

namespace fastread {
namespace {

// The length of the printable UTF-8 character at the start of `text`, or 0.
size_t character_length(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  const size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc0 || lead > 0xf4 || text.size() < length) return 0;
  uint32_t code = lead & (0x7fU >> length);
  for (size_t i = 1; i < length; ++i) {
    const auto next = static_cast<uint8_t>(text[i]);
    if ((next & 0xc0) != 0x80) return 0;
    code = code << 6 | (next & 0x3fU);
  }
  const uint32_t least = length == 2 ? 0xa0 : length == 3 ? 0x800 : 0x10000;
  const bool surrogate = code >= 0xd800 && code < 0xe000;
  return code >= least && code <= 0x10ffff && !surrogate ? length : 0;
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
