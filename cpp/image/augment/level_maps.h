// The operations that map each level of a channel to another, with the same results as Pillow.
#pragma once

#include "image/augment/canvas.h"

namespace fastread {

// Composes such operations into a table for each colour, so that a run of them takes one pass over
// the pixels. The canvas must outlive it, and is up to date only after flush(). For one thread.
class LevelMaps {
 public:
  explicit LevelMaps(Canvas& canvas) : canvas_(&canvas) {}

  void brighten(float factor);
  void change_contrast(float factor);
  void posterize(int bits);
  // Inverts the levels from `threshold` up.
  void solarize(double threshold);
  void add_to_dark_levels(int amount);
  void stretch_contrast();
  void equalize();

  // Applies the tables to the canvas.
  void flush();

 private:
  // The table of a colour, which starts as the identity.
  LevelTable& table(size_t color);
  template <typename Map>
  void compose(size_t color, Map map);
  template <typename Map>
  void compose_all(Map map);

  Canvas* canvas_;
  std::array<LevelTable, 3> tables_{};
  std::array<bool, 3> pending_{};  // Whether the table is in use.
};

}  // namespace fastread
