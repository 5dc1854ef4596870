#include "values/decimal_text.h"

#include <charconv>
#include <cmath>

#include "base/error.h"
#include "base/utf8.h"

namespace fastread {
namespace {

constexpr std::string_view kWhiteSpace = " \t\r\n";
constexpr std::string_view kSeparators = " \t\r\n,";
constexpr size_t kMostTextShown = 40;

[[noreturn]] void refuse_word(std::string_view word, std::string_view problem) {
  throw Fault(concat("holds ", quote(word.substr(0, kMostTextShown)), ", which ", problem));
}

template <typename Number>
std::errc parse_word(std::string_view word, Number& out) {
  if (word.starts_with('+') && !word.starts_with("+-")) word.remove_prefix(1);
  const auto [end, error] = std::from_chars(word.begin(), word.end(), out);
  return end == word.end() ? error : std::errc::invalid_argument;
}

void parse_number(std::string_view word, float& out) {
  double wide = 0;  // So that a number too small for a float becomes 0.
  const std::errc error = parse_word(word, wide);
  if (error == std::errc::invalid_argument) refuse_word(word, "is no number; read it with Bytes()");
  out = static_cast<float>(wide);
  if (error != std::errc() || (std::isinf(out) && !std::isinf(wide)))
    refuse_word(word, "does not fit a float32; read it with Bytes()");
}

void parse_number(std::string_view word, int64_t& out) {
  // Tables with a missing value save their integers as 3.0.
  const size_t last = word.find_last_not_of('0');
  const bool zero_fraction = last != std::string_view::npos && word[last] == '.';
  const std::errc error = parse_word(zero_fraction ? word.substr(0, last) : word, out);
  if (error == std::errc::result_out_of_range)
    refuse_word(word, "does not fit an int64; read it with Bytes()");
  if (error != std::errc()) refuse_word(word, "is no integer; read it with Float() or Bytes()");
}

std::string_view without_brackets(std::string_view text) {
  text = without_byte_order_mark(text);
  const size_t first = text.find_first_not_of(kWhiteSpace);
  const size_t last = text.find_last_not_of(kWhiteSpace);
  const bool bracketed = first < last && text[first] == '[' && text[last] == ']';
  return bracketed ? text.substr(first + 1, last - first - 1) : text;
}

template <typename Number>
size_t parse_all(std::string_view text, std::span<Number> out) {
  text = without_brackets(text);
  size_t count = 0;
  for (size_t end = 0;; ++count) {
    const size_t begin = text.find_first_not_of(kSeparators, end);
    if (begin == std::string_view::npos) return count;
    // Passing over an empty field would move every later number to the wrong place.
    const std::string_view gap = text.substr(end, begin - end);
    if (count == 0 ? gap.find(',') != std::string_view::npos : gap.find(',') != gap.rfind(','))
      refuse_word(text, "has an empty field; fill it in, or read it with Bytes()");
    end = text.find_first_of(kSeparators, begin);
    Number number{};
    parse_number(text.substr(begin, end - begin), number);
    if (count < out.size()) out[count] = number;
  }
}

}  // namespace

size_t parse_decimals(std::string_view text, std::span<int64_t> out) {
  return parse_all(text, out);
}

size_t parse_decimals(std::string_view text, std::span<float> out) { return parse_all(text, out); }

}  // namespace fastread
