// Undoing the filters of a PNG's rows.
//
// A filter predicts each byte from the pixel to its left and the pixels above those two, so one row
// has no independent bytes for vector code. But if each row lags one pixel behind the row above it,
// the rows are independent at each step. So every row of a band gets one lane of a vector.
#pragma once

#include "base/arena.h"
#include "kernels/kernels.h"

namespace fastread {

// Takes the bands of one image from the top down. Its memory is in the arena.
class Unfilter {
 public:
  static constexpr size_t kBandRows = 16;
  // The filters, as the first byte of a row names them.
  static constexpr uint8_t kNone = 0, kSub = 1, kUp = 2, kAverage = 3, kPaeth = 4;

  // Only the first `row_bytes` of each row are wanted. `pixel_bytes` is 1, 2, 3, 4, 6 or 8.
  Unfilter(size_t row_bytes, size_t pixel_bytes, const Kernels& set, Arena& arena);

  // Unfilters the next `rows` rows, which are kBandRows unless the band is the last. They are
  // `stride` bytes apart in `filtered`, and each starts with a valid filter.
  void next_band(const uint8_t* filtered, size_t stride, size_t rows);
  // Row `y` of that band.
  uint8_t* row(size_t y) const { return band_ + y * (pitch_ + pixel_bytes_); }

 private:
  size_t row_bytes_;
  size_t pixel_bytes_;
  size_t pitch_;
  const Kernels* set_;
  uint8_t* above_;  // The row above the band.
  uint8_t* band_;   // Lines that are `pitch_` apart. Line y has y pixels of zeros, and then row y.
};

}  // namespace fastread
