// Encoded images: decoded, cropped, resized, flipped and converted, each into its row of the batch.
#include "base/hash.h"
#include "columns/image_spec.h"
#include "columns/image_writer.h"
#include "image/augment/recipe.h"

namespace fastread {
namespace {

class ImageColumn final : public Column {
 public:
  ImageColumn(const PlanNode& plan, WantedKeys& keys)
      : spec_(plan, keys), recipe_(plan), writer_(plan), view_(plan.count("view")) {}

  size_t row_bytes() const override { return writer_.bytes_of(spec_.size()); }
  bool needs_first_row() const override { return spec_.needs_first_row(); }
  std::string_view memory_cure() const override {
    return spec_.needs_first_row() ? "give Image a size" : "give Image a smaller size";
  }

  void begin(std::span<Tensor> out, size_t rows, const Tile& first_row,
             ColumnContext& context) const override {
    const auto [width, height] = spec_.begin(first_row, context);
    out[0] = writer_.planar()
                 ? Tensor::dense(writer_.dtype(), {rows, spec_.channels(), height, width},
                                 context.memory)
                 : Tensor::dense(writer_.dtype(), {rows, height, width, spec_.channels()},
                                 context.memory);
  }

  void add(std::span<const Tensor> out, const Tile& tile, Staging& /*staging*/,
           ColumnContext& context) const override {
    const auto dims = std::span(out[0].shape).subspan(writer_.planar() ? 2 : 1, 2);
    const Size size{static_cast<size_t>(dims[1]), static_cast<size_t>(dims[0])};
    const bool floats = is_float(writer_.dtype());
    for (size_t row = 0; row < tile.size(); ++row) {
      spec_.with_image(tile, row, [&](OpenImage& image) {
        const Framing framing = spec_.framing(image, size, tile, row, context);
        const Augmentation augmentation =
            recipe_.draw(derive(derive(tile.draws(row), view_), 1000), size);
        uint8_t* cell = out[0].data<uint8_t>() + (tile.out_row + row) * writer_.bytes_of(size);
        if (image.header().deep() && !recipe_.may_change_pixels() &&
            writer_.dtype() != DType::kUint8)
          return writer_.write_deep(image.render_deep(framing, {writer_.planar(), !floats}), size,
                                    augmentation, cell);
        const Bytes pixels = image.render(framing);
        writer_.write(pixels, size, augmentation, cell, wants_streaming(out[0], pixels.size()),
                      image.arena());
      });
    }
  }

 private:
  ImageSpec spec_;
  Recipe recipe_;
  ImageWriter writer_;
  uint64_t view_;
};

const ColumnKind kImageColumn("image", {construct_column<ImageColumn>, kImageFields});

}  // namespace
}  // namespace fastread
