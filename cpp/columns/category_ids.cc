#include "columns/category_ids.h"

#ifdef FASTREAD_HAS_FARMHASH
#include <farmhash.h>
#endif

#include <array>
#include <charconv>
#include <limits>

#include "values/decimal_text.h"

namespace fastread {
namespace {

constexpr size_t kLongestWordShown = 100;

#ifdef FASTREAD_HAS_FARMHASH
constexpr bool kHasFarmHash = true;
uint64_t fingerprint(std::string_view word) {
  return util::Fingerprint64(word.data(), word.size());
}
#else
constexpr bool kHasFarmHash = false;
uint64_t fingerprint(std::string_view /*word*/) { return 0; }  // Right for one bucket.
#endif

bool is_list_of_integers(std::string_view text) {
  if (text.find_first_not_of("0123456789-,[] \t\r\n") != std::string_view::npos) return false;
  try {
    parse_decimals(text, std::span<int64_t>());
    return true;
  } catch (const Fault&) {
    return false;
  }
}

std::string_view without_line_end(std::string_view text) {
  if (text.ends_with('\n')) text.remove_suffix(text.ends_with("\r\n") ? 2 : 1);
  return text;
}

}  // namespace

CategoryIds::CategoryIds(const PlanNode& plan)
    : key_(plan.text("key")),
      buckets_(plan.count("buckets", plan.has("vocabulary") ? 0 : 1)),
      integers_(plan.flag("integers")),
      takes_lists_(!plan.integers("shape").empty()) {
  if (!kHasFarmHash && buckets_ > 1 && !integers_) {
    throw std::invalid_argument(
        "this build of fastread cannot hash words into buckets; install libfarmhash-dev, and "
        "then fastread again");
  }
  if (!plan.has("vocabulary")) {
    if (integers_) throw_bad_plan("integers");
    return;
  }
  const std::string_view name = plan.text("vocabulary");
  vocabulary_ =
      plan.has("words") ? Vocabulary::shared(name, plan.text("words")) : Vocabulary::named(name);
  if (!vocabulary_ || vocabulary_->first_repeat()) throw_bad_plan("vocabulary");
  if (buckets_ > INT64_MAX - vocabulary_->size()) throw_bad_plan("buckets");
}

bool CategoryIds::fit_in(DType dtype) const {
  const uint64_t ids = buckets_ + (vocabulary_ ? vocabulary_->size() : 0);
  bool fit = false;
  with_integer(dtype, [&]<typename Id>(Id) {
    fit = std::cmp_less_equal(ids - 1, std::numeric_limits<Id>::max());
  });
  return fit && is_integer(dtype);
}

std::optional<int64_t> CategoryIds::known_id(std::string_view word) const {
  if (const std::optional<size_t> position = vocabulary_->find(word))
    return static_cast<int64_t>(buckets_ + *position);
  if (buckets_ != 0) return std::nullopt;
  throw Fault(concat("has ", quote(word.substr(0, kLongestWordShown)),
                     word.size() > kLongestWordShown ? "..." : "",
                     ", which is not in the vocabulary; add the word, or pass oov_buckets=1"),
              key_);
}

int64_t CategoryIds::id_of(std::string_view word) const {
  if (vocabulary_) {
    if (const std::optional<int64_t> id = known_id(word)) return *id;
  }
  return static_cast<int64_t>(fingerprint(word) % buckets_);
}

template <typename Integer>
int64_t CategoryIds::id_of_number(Integer number) const {
  std::array<char, 20> digits;
  const std::string_view word(
      digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr);
  if (!integers_) return id_of(word);
  if (const std::optional<int64_t> id = known_id(word)) return *id;
  const auto remainder = static_cast<int64_t>(number % static_cast<Integer>(buckets_));
  return remainder < 0 ? remainder + static_cast<int64_t>(buckets_) : remainder;
}

Value CategoryIds::typed(Value value) const {
  if (value.form() == Value::Form::kText) {
    const std::string_view text = as_text(value.bytes());
    if (integers_ || (takes_lists_ && is_list_of_integers(text)))
      return read_as(value, ValueKind::kInt64, key_);
    return {ValueKind::kBytes, Value::Form::kText, as_bytes(without_line_end(text))};
  }
  if (value.kind() == ValueKind::kFloat)
    throw Fault("holds Float values, but a Category is a string or an int; use Float()", key_);
  if (value.kind() == ValueKind::kBytes && integers_) {
    throw Fault("holds Bytes values, but the vocabulary holds ints; give the words as strings",
                key_);
  }
  return value;
}

size_t CategoryIds::read(Value value, std::span<int64_t> out) const {
  value = typed(value);
  size_t count = 0;
  if (value.form() == Value::Form::kNumbers && value.dtype() == DType::kUint64) {
    count = count_values(value);
    for (size_t i = 0; i < std::min(count, out.size()); ++i)
      out[i] = id_of_number(load<uint64_t>(&value.bytes()[i * sizeof(uint64_t)]));
    return count;
  }
  if (value.kind() == ValueKind::kInt64) {
    count = read_values(value, out);
    for (int64_t& number : out.first(std::min(count, out.size()))) number = id_of_number(number);
    return count;
  }
  value.for_each_run([&](Bytes word) {
    if (count < out.size()) out[count] = id_of(as_text(word));
    ++count;
  });
  return count;
}

}  // namespace fastread
