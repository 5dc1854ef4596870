// Mask: a class number for each pixel, framed as the row's image was.
#include <algorithm>
#include <bitset>

#include "columns/image_input.h"
#include "image/turn.h"
#include "image/warp_classes.h"
#include "kernels/convert.h"

namespace fastread {
namespace {

constexpr int32_t kUsualFill = 255;

// Whether the mask has the image's aspect ratio, or the image's size divided by a whole number and
// rounded either way.
bool fits(Size mask, Size image) {
  if (mask.width * image.height == mask.height * image.width) return true;
  const size_t factor = std::max<size_t>((image.width + mask.width / 2) / mask.width, 1);
  const auto near = [&](size_t own, size_t whole) {
    return own == whole / factor || own == ceil_div(whole, factor);
  };
  return near(mask.width, image.width) && near(mask.height, image.height);
}

// Whether 255 is white in this mask, and not the usual mark for pixels to ignore. It is if the only
// other value is 0, or if a soft edge fades into it.
bool has_white_foreground(std::span<const int32_t> classes, const Framing& framing) {
  constexpr size_t kNearWhite = 224;
  constexpr size_t kLevelsOfSoftEdge = 8;
  const Region place = framing.flipped_place();
  std::bitset<257> seen;  // The last stands for all higher values.
  for (size_t y = place.top; y < place.bottom; ++y) {
    for (const int32_t value : classes.subspan(y * framing.size.width + place.left, place.width()))
      seen[static_cast<size_t>(std::min(value, 256))] = true;
  }
  return seen[255] &&
         ((seen >> 1).count() == 1 || (seen >> kNearWhite).count() > kLevelsOfSoftEdge);
}

class MaskColumn final : public Column {
 public:
  MaskColumn(const PlanNode& plan, WantedKeys& keys)
      : input_(plan, keys),
        follows_(plan.count("follows")),
        copies_(copies_in(plan)),
        frames_(frames_in(plan)),
        dtype_(dtype_named(plan.text("dtype"))),
        converter_(DType::kInt32, dtype_),
        upright_(plan.optional_flag("upright")),
        reading_{plan.flag("alpha")} {
    if (plan.has("fill")) fill_ = static_cast<int32_t>(plan.integer("fill"));
    if (plan.has("threshold")) reading_.threshold = static_cast<uint32_t>(plan.count("threshold"));
  }

  bool follows_image() const override { return true; }
  std::string_view memory_cure() const override { return "give its Image a smaller size"; }

  void begin(std::span<Tensor> out, size_t rows, const Tile& first_row,
             ColumnContext& context) const override {
    // The image has been framed already if each row is a batch of its own.
    const std::span framed = first_row.size() != 0
                                 ? context.framings.find(follows_, first_row.first)
                                 : std::span<const FramedImage>();
    const Size size =
        framed.empty() ? context.framings.output_size(follows_) : framed[0].framing.size;
    out[0] = {dtype_, dims_given({rows, copies_, frames_, size.height, size.width})};
    out[0].allocate(context.memory);
  }

  void add(std::span<const Tensor> out, const Tile& tile, Staging& /*staging*/,
           ColumnContext& context) const override {
    const auto dims = std::span(out[0].shape).last(2);
    const Size size{static_cast<size_t>(dims[1]), static_cast<size_t>(dims[0])};
    const size_t bytes = size.width * size.height * size_of(dtype_);
    const size_t copies = copies_.value_or(1);
    uint8_t* to = out[0].data<uint8_t>() + tile.out_row * copies * frames_.value_or(1) * bytes;
    for (size_t row = 0; row < tile.size(); ++row) {
      input_.read(tile, row, context.files);
      for (const FramedImage& image : context.framings.at(follows_, tile.first + row, copies)) {
        expect_match(image, size, context.files.size());
        for (size_t frame = 0; frame < frames_.value_or(1); ++frame, to += bytes) {
          input_.open(tile, row, context.files, image.run.number_of(frame), context,
                      [&](OpenImage& mask) { write(mask, image, to); });
        }
      }
    }
  }

 private:
  void expect_match(const FramedImage& image, Size size, size_t masks) const {
    if (image.framing.size != size) {
      throw Fault("has another size than the batch's first mask; give Image a size", input_.key())
          .fatal();
    }
    if (masks != image.run.clip_length) {
      throw Fault(
          concat("has ", masks, masks == 1 ? " mask" : " masks", ", but its clip (", image.where(),
                 ") has ", image.run.clip_length, " frames; store one for each frame"),
          input_.key());
    }
  }

  void write(OpenImage& mask, const FramedImage& image, uint8_t* out) const {
    mask.orient(orientation_for(mask.header(), image));
    if (!fits(mask.size(), image.upright_size)) refuse(mask.size(), image);
    const int32_t fill = fill_.value_or(kUsualFill);
    std::span classes = mask.render_classes(image.framing, fill, reading_);
    const bool fills = image.framing.pads() || !image.warps.empty();
    if (!fill_ && fills && has_white_foreground(classes, image.framing)) {
      throw Fault("has 255 as its foreground, and the padding would be 255 too; give Mask(fill=0)")
          .fatal();
    }
    classes = warped_classes(classes, image.framing.size, image.warps, fill, mask.arena());
    converter_.convert(reinterpret_cast<const uint8_t*>(classes.data()), classes.size(), out);
  }

  // The orientation that lays the mask on the image as it is delivered.
  int orientation_for(const Header& mask, const FramedImage& image) const {
    if (mask.orientation != 1)
      return image.applied_orientation == image.exif_orientation ? mask.orientation : 1;
    if (image.exif_orientation == 1) return 1;
    const Size stored = turned_size(image.upright_size, image.applied_orientation);
    const bool as_stored = fits(mask.size, stored);
    const bool as_shown = fits(mask.size, turned_size(stored, image.exif_orientation));
    if (!as_stored && !as_shown)
      return image.applied_orientation;  // write() then refuses its shape.
    const bool shape_tells = !upright_ && as_stored != as_shown;
    return image.orientation_of_annotation(shape_tells ? as_shown : upright_, "Mask");
  }

  [[noreturn]] static void refuse(Size mask, const FramedImage& image) {
    const bool turned = fits({mask.height, mask.width}, image.upright_size) &&
                        turn_of(image.exif_orientation).transposed;
    throw Fault(concat("is a mask of ", mask.width, " by ", mask.height,
                       " pixels, which does not fit its image (", image.where(), ") of ",
                       image.upright_size.width, " by ", image.upright_size.height, "; ",
                       turned ? "that has an EXIF orientation, so check Mask's upright="
                              : "check that they belong together"));
  }

  ImageInput input_;
  uint64_t follows_;
  std::optional<uint64_t> copies_;
  std::optional<uint64_t> frames_;
  DType dtype_;
  Converter converter_;
  std::optional<int32_t> fill_;
  std::optional<bool> upright_;
  MaskReading reading_;
};

const ColumnKind kMaskColumn(
    "mask", {construct_column<MaskColumn>,
             "key follows dtype max_pixels fill upright alpha threshold copies frames shared"});

}  // namespace
}  // namespace fastread
