// Class numbers for each pixel, framed as the row's image was.
#include <algorithm>

#include "base/convert.h"
#include "pipeline/columns/image_spec.h"

namespace fastread {
namespace {

// The same shape, or the image's divided by a whole number and rounded either way.
bool fits(Size mask, Size image) {
  if (mask.width * image.height == mask.height * image.width) return true;
  const size_t factor = std::max<size_t>((image.width + mask.width / 2) / mask.width, 1);
  const auto near = [&](size_t own, size_t whole) {
    return own == whole / factor || own == ceil_div(whole, factor);
  };
  return near(mask.width, image.width) && near(mask.height, image.height);
}

class MaskColumn final : public Column {
 public:
  MaskColumn(const PlanNode& plan, WantedKeys& keys)
      : key_(plan.text("key")),
        slot_(keys.features.slot(key_)),
        follows_(plan.count("follows")),
        dtype_(dtype_named(plan.text("dtype"))),
        converter_(DType::kInt32, dtype_),
        fill_(static_cast<int32_t>(plan.integer("fill"))),
        upright_(plan.flag("upright")),
        most_pixels_(plan.count("max_pixels")) {}

  bool follows_image() const override { return true; }

  void begin(std::span<Tensor> out, size_t rows, const Tile& /*first_row*/,
             Workspace& space) const override {
    const Size size = space.lead_sizes[follows_];
    const std::array dims{rows, size.height, size.width};
    out[0] = {dtype_, {dims.begin(), dims.end()}, nullptr};
    out[0].allocate(space.pool);
  }

  void add(std::span<const Tensor> out, const Tile& tile, Staging& /*staging*/,
           Workspace& space) const override {
    for (size_t row = 0; row < tile.size(); ++row) {
      const Workspace::Lead& lead = space.lead(follows_, row);
      try {
        OpenImage mask(encoded_file(tile.feature(row, slot_)), lead.orientation != 1, most_pixels_);
        if (mask.orientation() == 1 && !upright_) mask.orient(lead.orientation);
        if (!fits(mask.size(), lead.upright)) refuse(mask.size(), lead);
        const std::span classes = mask.render_classes(lead.framing, fill_);
        converter_.convert(
            reinterpret_cast<const uint8_t*>(classes.data()), classes.size(),
            out[0].data<uint8_t>() + (tile.place + row) * classes.size() * size_of(dtype_));
      } catch (const Fault& fault) {
        throw Fault(fault.what(), key_);
      }
    }
  }

 private:
  [[noreturn]] static void refuse(Size mask, const Workspace::Lead& lead) {
    const bool turned = fits({mask.height, mask.width}, lead.upright) && lead.orientation > 4;
    const std::string image = lead.key.empty() ? describe(lead.source->place(lead.record))
                                               : concat(quote(lead.key), " in ",
                                                        describe(lead.source->place(lead.record)));
    throw Fault(concat("is a mask of ", mask.width, " by ", mask.height,
                       " pixels, which does not fit its image (", image, ") of ",
                       lead.upright.width, " by ", lead.upright.height, "; ",
                       turned ? "that has an EXIF orientation, so check Mask's upright="
                              : "check that they belong together"));
  }

  std::string key_;
  size_t slot_;
  uint64_t follows_;
  DType dtype_;
  Converter converter_;
  int32_t fill_;
  bool upright_;
  uint64_t most_pixels_;
};

}  // namespace

std::unique_ptr<Column> mask_column(const PlanNode& plan, WantedKeys& keys) {
  return std::make_unique<MaskColumn>(plan, keys);
}

}  // namespace fastread
