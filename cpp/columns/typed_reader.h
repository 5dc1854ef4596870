// Reading a table's values, which have a dtype and a shape of their own, and may be null.
#pragma once

#include "columns/column.h"

namespace fastread {

// Adds `offset` to each value. Throws a Fault that names `key` if one overflows.
void add_offset(std::span<int64_t> values, int64_t offset, const std::string& key);

// A Decoder owns it. Immutable. A value that does not suit the feature throws a Fault.
class TypedReader {
 public:
  explicit TypedReader(const PlanNode& plan);

  // Checks a typed value's nulls, dimensions and dtype, and returns its items. For a null that the
  // feature allows, that is an absent value.
  Value checked(Value value) const;
  // Checks that a sequence is neither refused, nor a null that the feature has no default for.
  void expect_sequence(Value steps) const {
    if (steps.is_typed()) expect_no_nulls(steps, key_, required_);
  }

  // As Decoder::decode(), for numbers that checked() has returned. Not for Raw or Category.
  size_t read(Value numbers, uint8_t* out, size_t limit, ColumnContext& context, bool stream) const;
  // The fast path for a tile whose values in `slot` are all `elements` numbers of one dtype. It
  // writes them `stride` bytes apart. False if the tile needs the general path.
  bool read_rows(const Tile& tile, size_t slot, size_t elements, uint8_t* out, size_t stride,
                 bool stream) const;

 private:
  enum class Takes : uint8_t { kIntegers, kNumbers, kStoredType, kStrings, kIds };

  bool takes(DType stored) const;
  [[noreturn]] void refuse_type(DType stored) const;
  void expect_dims(std::span<const int64_t> stored) const;
  void read_with_offset(Value numbers, size_t count, uint8_t* out, ColumnContext& context) const;

  std::string key_;
  std::vector<int64_t> shape_;
  DType dtype_;
  Takes takes_;
  DType stored_;  // For Takes::kStoredType.
  bool required_;
  bool has_default_;
  bool may_be_empty_;
  int64_t offset_;
  double real_offset_ = 0;
};

}  // namespace fastread
