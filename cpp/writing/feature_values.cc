#include "writing/feature_values.h"

#include <cmath>
#include <type_traits>
#include <utility>

#include "base/error.h"

namespace fastread::writing {
namespace {

template <typename Number>
void expect_storable(Number number, ListKind kind) {
  if constexpr (std::is_same_v<Number, double>) {
    if (std::isinf(static_cast<float>(number)) && !std::isinf(number))
      throw Fault("a value is too large for float32; store the array's tobytes()");
  } else if constexpr (std::is_integral_v<Number>) {
    if (!std::in_range<int64_t>(number))
      throw Fault(concat(number, " does not fit in int64; store the array's view(\"int64\")"));
    const auto real = static_cast<float>(number);
    if (kind == ListKind::kFloat && (real >= 0x1p63F || static_cast<Number>(real) != number)) {
      throw Fault(concat("the integer ", number,
                         " lies among floats, and float32 would round it; keep integers apart "
                         "from floats"));
    }
  }
}

}  // namespace

Refusal::Refusal(std::string_view key, std::optional<size_t> row, std::string_view problem)
    : std::invalid_argument(concat("cannot write '", printable(key), "'",
                                   row ? concat(" in row ", *row) : "", ": ", problem)) {}

void choose_list_kind(FeatureValues& values, ListKind& key_kind) {
  if (values.dtype == DType::kBytes || values.is_untyped()) {
    values.stored_as = values.is_untyped() ? ListKind::kUnset : ListKind::kBytes;
    return;
  }
  const ListKind own = is_float(values.dtype) ? ListKind::kFloat : ListKind::kInt64;
  const ListKind kind = key_kind == ListKind::kUnset ? own : key_kind;
  if (own == ListKind::kFloat && kind == ListKind::kInt64 && values.count != 0) {
    throw Fault(
        "it holds floats here, but integers in an earlier record; write floats from the first "
        "record on, as with float(value)");
  }
  if (own != kind || values.dtype == DType::kUint64 || values.dtype == DType::kFloat64) {
    with_number_reader(values.dtype, [&](auto read) {
      for (size_t i = 0; i < values.count; ++i) expect_storable(read(values.at(i)), kind);
    });
  }
  values.stored_as = key_kind = kind;
}

}  // namespace fastread::writing
