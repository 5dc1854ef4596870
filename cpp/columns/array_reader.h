// The elements of an Array: a stored array, checked against the plan's shape and type.
#pragma once

#include <optional>

#include "columns/column.h"
#include "values/stored_array.h"

namespace fastread {

// A Decoder owns it. Immutable. Bytes that are not such an array throw a Fault.
class ArrayReader {
 public:
  explicit ArrayReader(const PlanNode& plan);

  size_t count(Bytes bytes) const;
  // As Decoder::decode().
  size_t read(Bytes bytes, uint8_t* out, size_t limit, ColumnContext& context, bool stream) const;

 private:
  StoredArray checked(Bytes bytes) const;
  void expect_shape(std::span<const int64_t> shape) const;
  void expect_type(DType stored) const;
  void convert(const StoredArray& array, size_t count, uint8_t* out, ColumnContext& context,
               bool stream) const;

  std::string key_;
  std::vector<int64_t> shape_;
  bool any_length_;  // Whether the first dimension may differ from that of `shape_`.
  DType dtype_;
  std::optional<DType> stored_;
};

}  // namespace fastread
