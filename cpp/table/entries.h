// Looking up one entry of a level. The entry's index must be below the level's length. All that is
// read from a buffer is checked, and what is out of range throws a Fault. Any thread may call
// these.
#pragma once

#include "table/level.h"

namespace fastread {

struct EntryRange {
  uint64_t begin;
  uint64_t end;
};

inline bool bit_at(const uint8_t* bits, uint64_t at) { return (bits[at / 8] >> at % 8 & 1) != 0; }

// Where an entry of a leaf of fixed width lies.
inline const uint8_t* address_of(const Level& leaf, uint64_t index) {
  if (leaf.axes.empty()) return leaf.data.data() + (leaf.offset + index) * leaf.width;
  auto at = static_cast<int64_t>(leaf.start);
  for (size_t axis = leaf.axes.size() - 1; axis != 0; --axis) {
    at += static_cast<int64_t>(index % leaf.axes[axis].size) * leaf.axes[axis].stride;
    index /= leaf.axes[axis].size;
  }
  return leaf.data.data() + (at + static_cast<int64_t>(index) * leaf.axes[0].stride);
}

inline bool may_have_nulls(const Level& level) {
  return level.valid != nullptr || level.has_nat || level.kind == Level::Kind::kNulls;
}

inline bool is_null(const Level& level, uint64_t index) {
  if (level.valid != nullptr && !bit_at(level.valid, level.offset + index)) return true;
  if (!level.has_nat) return level.kind == Level::Kind::kNulls;
  return load<uint64_t>(address_of(level, index)) == (level.swapped ? 0x80 : uint64_t{1} << 63);
}

// The entries of the next level that an entry stands for. The level must not be a leaf.
EntryRange children_of(const Level* level, uint64_t index);

// The stored bytes of a string, for any leaf that holds strings.
Bytes stored_string(const Level& leaf, uint64_t index);

// Entry `at` of a buffer of integers. A negative one becomes a number that is past any limit.
uint64_t integer_at(Bytes buffer, DType dtype, uint64_t at);

}  // namespace fastread
