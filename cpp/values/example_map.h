// Decoding and encoding whole Examples, for plans and inspection. Batches use example_format(), and
// the Writer uses writing/example_encoder.h; both are much faster.
#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "values/value.h"

namespace fastread {

// Every entry of one record, which must outlive the map.
struct ExampleMap {
  // Throws a Fault if the record is malformed.
  explicit ExampleMap(Bytes record);

  std::map<std::string_view, Value> features;
  std::map<std::string_view, std::vector<Value>> lists;
};

// The values of one feature to write. std::monostate leaves its kind unset.
using ValueList = std::variant<std::monostate, std::vector<std::string_view>,
                               std::span<const float>, std::span<const int64_t>>;

std::string encode_example(std::span<const std::pair<std::string_view, ValueList>> features);

}  // namespace fastread
