// What an Image feature asks for, whichever device decodes it.
#pragma once

#include "columns/column.h"
#include "image/open_image.h"

namespace fastread {

inline constexpr std::string_view kImageFields =
    "key dtype channels planar height width crop crop_fraction area aspect flip orient "
    "interpolation fill background view max_pixels mean std lead force_cpu augment";

// The one byte string that a value must hold to be an image. Anything else throws a Fault.
Bytes encoded_file(Value value, const std::string& key);

// Opens each row's image, and decides its crop and flip. An image column owns it. Immutable. Bad
// data throws a Fault.
class ImageSpec {
 public:
  ImageSpec(const PlanNode& plan, WantedKeys& keys);

  size_t channels() const { return channels_; }
  // The output size. It is zero if each batch takes the size of its first image.
  Size size() const { return size_; }
  bool needs_first_row() const { return size_.width == 0; }
  // Returns the size of the batch's images.
  Size begin(const Tile& first_row, ColumnContext& context) const;

  // Calls `use(image)` with a row's image, and adds the key to any Fault.
  template <typename Use>
  void with_image(const Tile& tile, size_t row, const Use& use) const {
    const Bytes file = encoded_file(tile.value(row, slot_), key_);
    try {
      OpenImage image(file, orient_, most_pixels_);
      use(image);
    } catch (const Fault& fault) {
      throw fault.under(key_);
    }
  }

  // Makes the row's random draws, and notes the result in the context. `size` is the batch's.
  Framing framing(const OpenImage& open, Size size, const Tile& tile, size_t row,
                  ColumnContext& context) const;

 private:
  enum class CropMode : uint8_t { kStretch, kCenter, kRandom, kPad };

  Box crop(Size image, Size size, uint64_t draws, size_t row, ColumnContext& context) const;

  std::string key_;
  size_t slot_;
  size_t channels_;
  CropMode crop_;
  Filter filter_;
  double fraction_;
  Range area_;
  Range aspect_;
  bool flip_;
  bool orient_;
  uint8_t fill_;
  std::optional<Background> background_;
  uint64_t view_;
  uint64_t most_pixels_;
  std::optional<uint64_t> number_;  // In Framings, if masks or boxes follow this image.
  Size size_;
};

}  // namespace fastread
