// The shape of a cell: what one row, or one step of a sequence, holds.
#pragma once

#include "columns/column.h"

namespace fastread {

// The first dimension may vary from row to row. Any other is a number, or is named after an int64
// feature, and must then be the same throughout a batch.
class CellShape {
 public:
  CellShape(const PlanNode& plan, WantedKeys& keys);

  bool varies() const { return varies_; }
  bool has_names() const { return !names_.empty(); }

  // The shape's dimensions, leaving out one that varies. A dimension that names a key is read from
  // the tile's first row, or is 0 if the tile is empty.
  std::vector<int64_t> dims(const Tile& tile) const;
  // Writes the rank() dimensions of any row.
  void dims(const Tile& tile, size_t row, std::span<int64_t> out) const;
  size_t rank() const { return dims_.size(); }

  // Throws a fatal Fault unless every row of the tile names these dimensions.
  void expect(const Tile& tile, std::span<const int64_t> dims, const ColumnContext& context) const;

 private:
  struct Name {
    std::string key;
    size_t slot;
    size_t axis;
    std::optional<uint64_t> channels = {};  // The size that matches a per-channel mean and std.
  };
  static int64_t value_of(const Name& name, const Tile& tile, size_t row);

  bool varies_ = false;
  std::vector<int64_t> dims_;
  std::vector<Name> names_;
};

// A shape for a message, written as a Python tuple: "(3,)" or "(8, 8)".
std::string shape_text(std::span<const int64_t> dims);

}  // namespace fastread
