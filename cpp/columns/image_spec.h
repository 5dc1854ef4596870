// How an Image feature frames its images, whichever device decodes them.
#pragma once

#include "columns/image_input.h"

namespace fastread {

// Decides each image's crop and flip. An image column owns it. Immutable. Bad data throws a Fault.
class ImageSpec {
 public:
  ImageSpec(const PlanNode& plan, WantedKeys& keys);

  const ImageInput& input() const { return input_; }
  size_t channels() const { return channels_; }
  std::optional<uint64_t> copies() const { return copies_; }
  bool crops_at_random() const { return crop_ == CropMode::kRandom || crop_ == CropMode::kPatch; }

  // The output size. It is zero if each batch takes the size of its first image.
  Size size() const { return size_; }
  bool needs_first_row() const { return size_.width == 0; }
  // Returns the size of the batch's images.
  Size begin(const Tile& first_row, ColumnContext& context) const;

  // The key of the random draws for one copy of a row's image.
  uint64_t draws(const Tile& tile, size_t row, size_t copy = 0) const;
  // `size` is the batch's, and `row` counts within the batch.
  Framing framing(Size image, Size size, uint64_t draws, size_t row, ColumnContext& context) const;

  // If masks or boxes follow this image, notes how its next copy is framed, and returns the note
  // for the caller to add to. Otherwise returns null.
  FramedImage* note(const OpenImage& image, const Framing& framing, const Tile& tile, size_t row,
                    ColumnContext& context) const;

 private:
  enum class CropMode : uint8_t { kStretch, kCenter, kRandom, kPad, kPatch };
  enum class FlipMode : uint8_t { kNone, kHorizontal, kVertical, kBoth, kAll };

  // The image's size after `resize`, if the feature has that.
  Size resized(Size image, uint64_t draws) const;
  Cut cut(Size image, Size size, uint64_t draws, size_t row, ColumnContext& context) const;
  Corner patch_corner(Size image, uint64_t draws, size_t row, ColumnContext& context) const;
  Flip flip(uint64_t draws) const;

  ImageInput input_;
  size_t channels_;
  CropMode crop_;
  FlipMode flip_;
  Filter filter_;
  double fraction_;
  Range area_;
  Range aspect_;
  std::optional<std::array<size_t, 2>> resize_;  // The least and the greatest shorter side.
  size_t padding_;
  // If the view has several patches, this image's pixels for each step of their common grid.
  std::optional<uint64_t> patch_step_;
  uint8_t fill_;
  std::optional<Background> background_;
  uint64_t view_;
  std::optional<uint64_t> copies_;
  std::optional<uint64_t> number_;  // In Framings, if masks or boxes follow this image.
  Size size_;
};

}  // namespace fastread
