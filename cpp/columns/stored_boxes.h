// The boxes of a row as they are stored, in any of the forms that Boxes(stored=) names.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "columns/framings.h"
#include "columns/tile.h"
#include "columns/wanted_keys.h"

namespace fastread {

// Reads boxes from one list or from a list for each side, under any of several keys. Its column
// owns it. Thread-safe.
class StoredBoxes {
 public:
  // Reads its fields of a "boxes" node.
  StoredBoxes(const PlanNode& plan, WantedKeys& keys);

  // The key to blame for a fault of the boxes as a whole.
  const std::string& key() const { return keys_.front().names[0]; }

  // Returns the row's boxes in fractions of `image`, as it is oriented for delivery but before it
  // is cropped. Throws a Fault for boxes that make no sense on that image.
  std::vector<Box> read(const Tile& tile, size_t row, const FramedImage& image) const;

 private:
  enum class Form : uint8_t { kYxyx, kXyxy, kXywh, kCxcywh };
  // The key that holds four numbers for each box, and then the key of each side alone.
  struct Keys {
    std::array<std::string, 5> names;
    std::array<size_t, 5> slots;
  };
  // Four numbers for each box of a row.
  struct Numbers {
    std::vector<float> values;
    Form form = Form::kYxyx;
    const std::string* key = nullptr;
  };
  // The image on which a row's boxes were drawn.
  struct Drawing {
    Size size;
    int orientation;  // Lays the drawing on the image as it is delivered.
    bool size_is_stated;
  };

  Numbers numbers_in(const Tile& tile, size_t row) const;
  std::vector<float> list_in(const Tile& tile, size_t row, const Keys& keys, size_t which) const;
  std::vector<float> interleaved(const Tile& tile, size_t row, const Keys& keys) const;

  std::optional<Size> stated_size(const Tile& tile, size_t row) const;
  // Whether the boxes were drawn upright, if `stated` or the user tells. Throws a Fault unless
  // `stated` fits the image.
  std::optional<bool> drawn_upright(Size stated, const FramedImage& image) const;
  Drawing drawing_on(const FramedImage& image, std::optional<bool> upright,
                     std::optional<Size> stated) const;

  Box checked_box(std::span<const float, 4> values, const Numbers& numbers,
                  const Drawing& drawing) const;
  static void expect_no_fractions(const Numbers& numbers, const Drawing& drawing);
  static std::string worded(std::span<const float, 4> values, Form form);

  std::vector<Keys> keys_;
  bool required_;
  Form form_ = Form::kYxyx;
  bool pixels_;
  std::optional<bool> upright_;
  std::optional<size_t> size_slot_;  // Of the width and height that a COCO file states.
  bool resized_;                     // Whether the image may be a scaled copy of that size.
};

}  // namespace fastread
