// The element types of batches.
#pragma once

#include <cstdint>
#include <string_view>

namespace fastread {

enum class DType : uint8_t {
  kBool,
  kInt8,
  kUint8,
  kInt16,
  kUint16,
  kInt32,
  kUint32,
  kInt64,
  kUint64,
  kFloat16,
  kFloat32,
  kFloat64,
  kBfloat16,
  kBytes,  // Elements are std::string_view.
  kText,   // The same, and each is valid UTF-8.
};

// The bytes of one element.
size_t size_of(DType dtype);

// NumPy's name for the type, or "bytes" or "str".
std::string_view name_of(DType dtype);

// Throws std::invalid_argument for an unknown name.
DType dtype_named(std::string_view name);

inline bool is_string(DType dtype) { return dtype >= DType::kBytes; }
inline bool is_integer(DType dtype) { return dtype >= DType::kInt8 && dtype <= DType::kUint64; }
inline bool is_float(DType dtype) { return dtype >= DType::kFloat16 && dtype <= DType::kBfloat16; }

// Calls `visit` with a value of the C++ type that stores an integer or bool dtype.
template <typename Visit>
void with_integer(DType dtype, const Visit& visit) {
  switch (dtype) {
    case DType::kInt8:
      return visit(int8_t{});
    case DType::kInt16:
      return visit(int16_t{});
    case DType::kUint16:
      return visit(uint16_t{});
    case DType::kInt32:
      return visit(int32_t{});
    case DType::kUint32:
      return visit(uint32_t{});
    case DType::kInt64:
      return visit(int64_t{});
    case DType::kUint64:
      return visit(uint64_t{});
    default:
      return visit(uint8_t{});
  }
}

// Calls `visit` with an unsigned integer of 1, 2, 4 or 8 bytes, which can carry any such number.
template <typename Visit>
void with_integer_of_size(size_t size, const Visit& visit) {
  if (size == 8) return visit(uint64_t{});
  if (size == 4) return visit(uint32_t{});
  return size == 2 ? visit(uint16_t{}) : visit(uint8_t{});
}

}  // namespace fastread
