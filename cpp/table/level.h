// How the values of a table's column lie in memory.
#pragma once

#include <span>

#include "base/bytes.h"
#include "base/dtype.h"

namespace fastread {

// One dimension of a strided array.
struct StridedAxis {
  uint64_t size;
  int64_t stride;  // In bytes.
};

// A column is a chain of levels. Each has numbered entries, which stand for entries of the next
// level; those of the last level, the leaf, are numbers or strings. A list of strings is two
// levels, and an array of shape (rows, 3, 4) is three.
//
// A level is a plain view of memory that its Table keeps alive. Its maker checks that each buffer
// is long enough for `offset + length` entries. What the buffers hold is checked at each read.
struct Level {
  enum class Kind : uint8_t {
    kStruct,      // Entry i is entry i of the next level.
    kDictionary,  // `data` has the number of an entry of the next level.
    kRuns,        // `data` has the end of each run. Run i is entry i of the next level.
    kFixedList,   // `width` entries of the next level.
    kList,        // `data` has the offsets of the lists' ends in the next level.
    kListView,    // `data` has the offsets of the lists' starts, and `more` their lengths.
    // The leaves.
    kNumbers,      // In `data`, of `width` bytes each.
    kBits,         // Bools, in `data`.
    kStrings,      // `data` has offsets into `more`.
    kViews,        // `data` has Arrow's string views into `buffers`.
    kFixedBytes,   // In `data`, of `width` bytes each.
    kPaddedBytes,  // The same, but the zeros at the end of each do not count.
    kUtf32,        // The same, and made of 32-bit code points.
    kNulls,
  };

  Kind kind = Kind::kNulls;
  DType dtype = DType::kBytes;  // Of the numbers, offsets or entry numbers in `data`.
  bool swapped = false;         // Whether `data` is big-endian.
  bool has_nat = false;         // Whether the least int64 is a null, as in NumPy's datetime64.
  uint64_t length = 0;
  uint64_t offset = 0;             // How many entries of the buffers lie before entry 0.
  const uint8_t* valid = nullptr;  // A bit for each entry, which is 0 for a null. It may be null.
  uint64_t width = 0;
  Bytes data = {};
  Bytes more = {};
  std::span<const Bytes> buffers = {};
  // For a leaf whose entries do not simply follow each other: its shape, and where in `data` the
  // first entry lies. Entries are numbered in C order.
  std::span<const StridedAxis> axes = {};
  uint64_t start = 0;

  bool is_list() const { return kind >= Kind::kFixedList && kind <= Kind::kListView; }
  bool is_leaf() const { return kind >= Kind::kNumbers; }
};

}  // namespace fastread
