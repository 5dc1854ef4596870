// Reading an Arrow schema.
#pragma once

#include <string>
#include <vector>

#include "table/arrow_abi.h"
#include "table/level.h"

namespace fastread {

// A node of a schema, as a plain value.
struct ArrowType {
  std::string name;
  std::string problem = {};  // Why its values cannot be read, if so.
  Level level = {};          // Only `kind`, `dtype` and `width` are set.
  // A struct's fields; or the one type of a list's items, or of a dictionary's or runs' values.
  std::vector<ArrowType> children = {};
  // The dimensions that an extension type gives to the lists from here on. One that varies is -1.
  std::vector<int64_t> shape = {};
};

// A type that is unknown, malformed or nested too deeply gets a `problem`.
ArrowType arrow_type(const ArrowSchema& schema);

}  // namespace fastread
