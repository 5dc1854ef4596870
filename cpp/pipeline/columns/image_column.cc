// Encoded images: decoded, cropped, resized, flipped and converted, each into its row of the batch.
#include <algorithm>

#include "base/convert.h"
#include "image/open_image.h"
#include "pipeline/columns/column.h"

namespace fastread {
namespace {

enum class CropMode : uint8_t { kStretch, kCenter, kRandom, kPad };

template <typename Choice>
Choice choice_of(const PlanNode& plan, std::string_view field,
                 std::initializer_list<std::string_view> names) {
  const auto* found = std::ranges::find(names, plan.text(field));
  if (found == names.end()) throw_bad_plan(field);
  return static_cast<Choice>(found - names.begin());
}

// False for NaN too.
bool within(double value, double most) { return value > 0 && value <= most; }

Range range_of(const PlanNode& plan, std::string_view field) {
  const std::vector<double> ends = plan.reals(field);
  if (ends.size() != 2 || !within(ends[0], ends[1])) throw_bad_plan(field);
  return {ends[0], ends[1]};
}

class ImageColumn final : public Column {
 public:
  ImageColumn(const PlanNode& plan, WantedKeys& keys)
      : key_(plan.text("key")),
        slot_(keys.features.slot(key_)),
        dtype_(dtype_named(plan.text("dtype"))),
        channels_(plan.count("channels", 1)),
        planar_(plan.flag("planar")),
        crop_(choice_of<CropMode>(plan, "crop", {"stretch", "center", "random", "pad"})),
        filter_(choice_of<Filter>(plan, "interpolation", {"nearest", "bilinear", "bicubic"})),
        fraction_(plan.real("crop_fraction")),
        area_(range_of(plan, "area")),
        aspect_(range_of(plan, "aspect")),
        flip_(plan.flag("flip")),
        orient_(plan.flag("orient")),
        fill_(static_cast<uint8_t>(plan.count("fill"))),
        view_(plan.count("view")),
        most_pixels_(plan.count("max_pixels")) {
    if (plan.has("height")) size_ = {plan.count("width", 1), plan.count("height", 1)};
    const std::vector<double> mean = plan.reals("mean");
    const std::vector<double> std = plan.reals("std");
    if (channels_ == 2 || channels_ > 4 || !within(fraction_, 1) ||
        (!mean.empty() && mean.size() != channels_) || std.size() != mean.size()) {
      throw_bad_plan("image");
    }
    // One for all the channels, or one for each plane.
    const size_t each = planar_ ? std::min<size_t>(mean.size(), 1) : mean.size();
    for (size_t plane = 0; plane < (planar_ ? channels_ : 1); ++plane) {
      converters_.emplace_back(DType::kUint8, dtype_, std::span(mean).subspan(plane * each, each),
                               std::span(std).subspan(plane * each, each));
    }
  }

  size_t row_bytes() const override { return bytes_of(size_); }
  bool needs_first_row() const override { return size_.width == 0; }

  void begin(std::span<Tensor> out, size_t rows, const Tile& first_row,
             Workspace& space) const override {
    Size size = size_;
    if (needs_first_row() && first_row.size() != 0) {
      with_image(first_row.feature(0, slot_), [&](const OpenImage& image) { size = image.size(); });
    }
    const auto dims = planar_ ? std::array{rows, channels_, size.height, size.width}
                              : std::array{rows, size.height, size.width, channels_};
    out[0] = {dtype_, {dims.begin(), dims.end()}, nullptr};
    out[0].allocate(space.pool);
  }

  void add(std::span<const Tensor> out, const Tile& tile, Staging& /*staging*/,
           Workspace& space) const override {
    const auto dims = std::span(out[0].shape).subspan(planar_ ? 2 : 1, 2);
    const Size size{static_cast<size_t>(dims[1]), static_cast<size_t>(dims[0])};
    for (size_t row = 0; row < tile.size(); ++row) {
      with_image(tile.feature(row, slot_), [&](OpenImage& image) {
        if (needs_first_row() && image.size() != size) refuse_size(image.size(), size, space);
        const Bytes pixels = image.render(framing(image.size(), size, tile, row, space));
        write(pixels, out[0].data<uint8_t>() + (tile.first + row) * bytes_of(size),
              wants_streaming(out[0], pixels.size()), image.arena());
      });
    }
  }

 private:
  size_t bytes_of(Size size) const {
    return size.width * size.height * channels_ * size_of(dtype_);
  }

  template <typename Use>
  void with_image(Feature feature, const Use& use) const {
    try {
      if (feature.kind() == Kind::kNone)
        throw Fault("is missing; check the key against infer_features(paths)");
      std::string_view file;
      if (feature.kind() != Kind::kBytes || read_values(feature, std::span(&file, 1)) != 1) {
        throw Fault("is not one byte string, so it is no encoded image; check the key");
      }
      OpenImage image(as_bytes(file), orient_, most_pixels_);
      use(image);
    } catch (const Fault& fault) {
      if (fault.is_fatal()) throw;
      throw Fault(fault.what(), key_);
    }
  }

  [[noreturn]] void refuse_size(Size own, Size batch, const Workspace& space) const {
    throw Fault(
        concat("is ", own.width, " by ", own.height, " pixels, but the batch's first image (",
               space.first_row, ") is ", batch.width, " by ", batch.height, "; give Image a size"),
        key_)
        .fatal();
  }

  Framing framing(Size image, Size size, const Tile& tile, size_t row, Workspace& space) const {
    const uint64_t draws = derive(tile.draws(row), view_);
    Framing framing{
        {},        size, {0, 0, size.width, size.height}, flip_ && random_flip(draws), filter_,
        channels_, fill_};
    if (crop_ == CropMode::kCenter) framing.box = center_box(image, size, fraction_);
    if (crop_ == CropMode::kPad) framing.place = fitted_region(image, size);
    if (crop_ != CropMode::kRandom) return framing;
    const auto drawn = std::ranges::find_if(
        space.crops, [&](const auto& crop) { return crop.row == row && crop.view == view_; });
    if (drawn != space.crops.end()) {
      framing.box = drawn->box;
    } else {
      framing.box = random_box(image, area_, aspect_, draws);
      space.crops.push_back({row, view_, framing.box});
    }
    return framing;
  }

  void write(Bytes pixels, uint8_t* out, bool stream, Arena& arena) const {
    if (converters_.size() > 1) {
      const MutableBytes planes = arena.take<uint8_t>(pixels.size());
      kernels().split_channels(pixels, channels_, planes.data());
      pixels = planes;
    }
    const size_t count = pixels.size() / converters_.size();
    for (size_t i = 0; i < converters_.size(); ++i) {
      converters_[i].convert(&pixels[i * count], count, out + i * count * size_of(dtype_), stream);
    }
  }

  std::string key_;
  size_t slot_;
  DType dtype_;
  size_t channels_;
  bool planar_;
  CropMode crop_;
  Filter filter_;
  double fraction_;
  Range area_;
  Range aspect_;
  bool flip_;
  bool orient_;
  uint8_t fill_;
  uint64_t view_;
  uint64_t most_pixels_;
  Size size_;  // Zero if each batch takes its first image's.
  std::vector<Converter> converters_;
};

}  // namespace

std::unique_ptr<Column> image_column(const PlanNode& plan, WantedKeys& keys) {
  return std::make_unique<ImageColumn>(plan, keys);
}

}  // namespace fastread
