// The values of one feature on their way into an Example, and the rules on their types. All are
// plain values, which only view their data. Any thread may call the functions.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string_view>

#include "base/bytes.h"
#include "base/dtype.h"
#include "kernels/bfloat16.h"
#include "kernels/half.h"

namespace fastread::writing {

// The lists that a tf.train.Feature can hold, by their field numbers.
enum class ListKind : uint8_t { kUnset = 0, kBytes = 1, kFloat = 2, kInt64 = 3 };

struct FeatureValues {
  const uint8_t* data = nullptr;  // Need not be aligned.
  size_t count = 0;
  ptrdiff_t stride = 0;  // In bytes.
  DType dtype = DType::kFloat64;
  ListKind stored_as = ListKind::kUnset;  // Set by choose_list_kind().

  const uint8_t* at(size_t index) const { return data + static_cast<ptrdiff_t>(index) * stride; }

  // An empty float64 array is what NumPy makes of an empty list, so it tells nothing of the type.
  bool is_untyped() const { return count == 0 && dtype == DType::kFloat64; }
};

// A record or batch that is not written, because of the values under one key.
class Refusal : public std::invalid_argument {
 public:
  Refusal(std::string_view key, std::optional<size_t> row, std::string_view problem);
};

struct NamedValues {
  std::string_view key;
  FeatureValues values;
};

// Sets `values.stored_as`. `key_kind` is the number type that the key has had, or kUnset, and
// becomes the type that the key has from now on. Throws a Fault, and changes nothing, if a value
// would not read back as it was given.
void choose_list_kind(FeatureValues& values, ListKind& key_kind);

// Calls `visit` with a function that takes the address of a number of this dtype, and returns the
// number as an int64_t, a uint64_t, a float or a double.
template <typename Visit>
auto with_number_reader(DType dtype, const Visit& visit) {
  using At = const uint8_t*;
  switch (dtype) {
    case DType::kBool:
      return visit([](At at) { return int64_t{*at != 0}; });
    case DType::kInt8:
      return visit([](At at) { return int64_t{load<int8_t>(at)}; });
    case DType::kUint8:
      return visit([](At at) { return int64_t{*at}; });
    case DType::kInt16:
      return visit([](At at) { return int64_t{load<int16_t>(at)}; });
    case DType::kUint16:
      return visit([](At at) { return int64_t{load<uint16_t>(at)}; });
    case DType::kInt32:
      return visit([](At at) { return int64_t{load<int32_t>(at)}; });
    case DType::kUint32:
      return visit([](At at) { return int64_t{load<uint32_t>(at)}; });
    case DType::kInt64:
      return visit([](At at) { return load<int64_t>(at); });
    case DType::kUint64:
      return visit([](At at) { return load<uint64_t>(at); });
    case DType::kFloat16:
      return visit([](At at) { return float_from_half(load<uint16_t>(at)); });
    case DType::kBfloat16:
      return visit([](At at) { return float_from_bfloat(load<uint16_t>(at)); });
    case DType::kFloat32:
      return visit([](At at) { return load<float>(at); });
    default:
      return visit([](At at) { return load<double>(at); });
  }
}

}  // namespace fastread::writing
