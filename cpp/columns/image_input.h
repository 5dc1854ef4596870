// Where a feature's images are in a record, and how each is opened.
#pragma once

#include "columns/cell_shape.h"
#include "image/open_image.h"

namespace fastread {

// An image or mask column owns it. Immutable. Bad data throws a Fault that names the key.
class ImageInput {
 public:
  ImageInput(const PlanNode& plan, WantedKeys& keys);

  const std::string& key() const { return key_; }
  // Whether the value is a list of images, as a clip is, and not one.
  bool is_list() const { return is_list_; }

  // The row's files: exactly one, unless is_list(). They last until the next call with `files`.
  void read(const Tile& tile, size_t row, std::vector<std::string_view>& files) const;

  // Opens `files[number]`, and calls `use(image)`.
  template <typename Use>
  void open(const Tile& tile, size_t row, std::span<const std::string_view> files, size_t number,
            ColumnContext& context, const Use& use) const {
    try {
      const Value pixels = pixel_array(tile, row, number);
      const Bytes file = pixels.present() ? pixel_bytes(pixels) : as_bytes(files[number]);
      OpenImage image(file,
                      {orient_, most_pixels_, raw_shape(file, pixels, tile, row),
                       shared_ && !pixels.present() ? &context.decodes : nullptr, &context.cache});
      use(image);
    } catch (const Fault& fault) {
      throw located(fault, number);
    }
  }

 private:
  // The image's value if it is a table's array of pixels. Otherwise an absent value.
  Value pixel_array(const Tile& tile, size_t row, size_t number) const;
  // The result lasts until this thread's next call.
  static Bytes pixel_bytes(Value pixels);
  std::optional<RawShape> raw_shape(Bytes file, Value pixels, const Tile& tile, size_t row) const;
  Fault located(const Fault& fault, size_t number) const;

  std::string key_;
  size_t slot_;
  bool is_list_;
  bool may_be_absent_;  // An absent Sequence has no steps.
  bool required_;
  bool orient_;
  bool shared_;
  uint64_t most_pixels_;
  std::optional<size_t> sequence_slot_;
  // For an Image with no key in a tar, whose sample must have only one image.
  std::optional<size_t> same_slot_;
  std::optional<CellShape> raw_;
};

}  // namespace fastread
