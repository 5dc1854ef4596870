#include "base/dtype.h"

#include <array>
#include <stdexcept>

#include "base/error.h"

namespace fastread {
namespace {

struct DTypeInfo {
  std::string_view name;
  size_t size;
};

// In the order of DType.
constexpr auto kDTypes = std::to_array<DTypeInfo>({{"bool", 1},
                                                   {"int8", 1},
                                                   {"uint8", 1},
                                                   {"int16", 2},
                                                   {"uint16", 2},
                                                   {"int32", 4},
                                                   {"uint32", 4},
                                                   {"int64", 8},
                                                   {"uint64", 8},
                                                   {"float16", 2},
                                                   {"float32", 4},
                                                   {"float64", 8},
                                                   {"bfloat16", 2},
                                                   {"bytes", sizeof(std::string_view)},
                                                   {"str", sizeof(std::string_view)}});

}  // namespace

size_t size_of(DType dtype) { return kDTypes[static_cast<size_t>(dtype)].size; }

std::string_view name_of(DType dtype) { return kDTypes[static_cast<size_t>(dtype)].name; }

DType dtype_named(std::string_view name) {
  for (size_t i = 0; i < kDTypes.size(); ++i) {
    if (kDTypes[i].name == name) return static_cast<DType>(i);
  }
  throw std::invalid_argument("unknown dtype " + quote(name));
}

}  // namespace fastread
