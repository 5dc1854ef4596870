// The part of a scan that a crop needs. It is a plain value.
#pragma once

#include <cstddef>

namespace fastread::huffman {

// Every member counts MCUs.
struct Window {
  size_t image_columns = 0;
  size_t image_rows = 0;
  size_t first_column = 0;
  size_t columns = 0;
  size_t first_row = 0;
  size_t end_row = 0;  // Rows from this one on are unlikely to be asked for.

  bool is_whole() const { return columns == image_columns && end_row - first_row == image_rows; }
  size_t first_mcu(size_t row) const { return row * image_columns + first_column; }
};

}  // namespace fastread::huffman
