#include "columns/image_spec.h"

#include <algorithm>
#include <utility>

#include "base/hash.h"
#include "columns/plan_choice.h"

namespace fastread {
namespace {

constexpr auto kCropNames =
    std::to_array<std::string_view>({"stretch", "center", "random", "pad", "patch"});
constexpr auto kFilterNames = std::to_array<std::string_view>({"nearest", "bilinear", "bicubic"});

// Whether the value is positive and at most `most`. NaN is not.
bool within(double value, double most) { return value > 0 && value <= most; }

Range range_of(const PlanNode& plan, std::string_view field) {
  const std::vector<double> ends = plan.reals(field);
  if (ends.size() != 2 || !within(ends[0], ends[1])) throw_bad_plan(field);
  return {ends[0], ends[1]};
}

constexpr uint64_t kLongestOutputSide = 65536;

size_t pixels_of(int64_t value, int64_t least, std::string_view field) {
  if (value < least || std::cmp_greater(value, kLongestOutputSide)) throw_bad_plan(field);
  return static_cast<size_t>(value);
}

}  // namespace

ImageSpec::ImageSpec(const PlanNode& plan, WantedKeys& keys)
    : input_(plan, keys),
      channels_(plan.count("channels", 1)),
      crop_(choice_of<CropMode>(plan, "crop", kCropNames)),
      flip_(static_cast<FlipMode>(std::min<uint64_t>(plan.optional_count("flip").value_or(0), 5))),
      filter_(choice_of<Filter>(plan, "interpolation", kFilterNames)),
      fraction_(plan.real("crop_fraction")),
      area_(range_of(plan, "area")),
      aspect_(range_of(plan, "aspect")),
      padding_(plan.has("padding") ? pixels_of(plan.integer("padding"), 0, "padding") : 0),
      fill_(static_cast<uint8_t>(plan.count("fill"))),
      view_(plan.count("view")),
      copies_(copies_in(plan)),
      number_(plan.optional_count("lead")) {
  if (plan.has("height")) {
    size_ = {pixels_of(plan.integer("width"), 1, "width"),
             pixels_of(plan.integer("height"), 1, "height")};
  }
  if (plan.has("patch_step")) patch_step_ = pixels_of(plan.integer("patch_step"), 1, "patch_step");
  if (const std::vector<int64_t> sides = plan.integers("resize"); !sides.empty()) {
    if (sides.size() != 2) throw_bad_plan("resize");
    resize_ = {pixels_of(sides[0], 1, "resize"), pixels_of(sides[1], sides[0], "resize")};
  }
  const bool square = size_.width != 0 && size_.width == size_.height;
  if (flip_ > FlipMode::kAll || (flip_ == FlipMode::kAll && !square)) throw_bad_plan("flip");
  if (needs_first_row() && crop_ != CropMode::kStretch) throw_bad_plan("crop");
  if (const std::vector<int64_t> color = plan.integers("background"); !color.empty()) {
    if (color.size() != 3) throw_bad_plan("background");
    const auto level = [&](size_t channel) { return static_cast<uint8_t>(color[channel]); };
    background_ = {level(0), level(1), level(2)};
  }
  if (channels_ == 2 || channels_ > 4 || !within(fraction_, 1)) throw_bad_plan("image");
}

Size ImageSpec::begin(const Tile& first_row, ColumnContext& context) const {
  Size size = size_;
  if (needs_first_row() && first_row.size() != 0) {
    input_.read(first_row, 0, context.files);
    if (!context.files.empty()) {
      input_.open(first_row, 0, context.files, 0, context, [&](const OpenImage& image) {
        size = resized(image.size(), draws(first_row, 0));
      });
    }
  }
  if (number_) context.framings.output_size(*number_) = size;
  return size;
}

uint64_t ImageSpec::draws(const Tile& tile, size_t row, size_t copy) const {
  const uint64_t key = derive(tile.draws(row), view_);
  return copies_ ? copy_key(key, *copies_, copy) : key;
}

Framing ImageSpec::framing(Size image, Size size, uint64_t draws, size_t row,
                           ColumnContext& context) const {
  image = resized(image, draws);
  if (needs_first_row() && size.width == 0) {
    throw Fault(concat("has images, but the batch's first row (", context.first_row,
                       ") has none to take their size from; give Image a size"))
        .fatal();
  }
  if (needs_first_row() && image != size) {
    throw Fault(concat(resize_ ? "is resized to " : "is ", image.width, " by ", image.height,
                       " pixels, but the batch's first image (", context.first_row, ") is ",
                       size.width, " by ", size.height,
                       "; give Image a size, as with Image(224) in features="))
        .fatal();
  }
  const auto [box, place] = cut(image, size, draws, row, context);
  return {box,       size,  place,       flip(draws),        filter_,
          channels_, fill_, background_, resize_.has_value()};
}

FramedImage* ImageSpec::note(const OpenImage& image, const Framing& framing, const Tile& tile,
                             size_t row, ColumnContext& context) const {
  if (!number_) return nullptr;
  return &context.framings.add(
      *number_, tile.first + row,
      {framing, image.size(), image.orientation(), image.header().orientation, &tile.store(row),
       tile.records[row], input_.key()});
}

Size ImageSpec::resized(Size image, uint64_t draws) const {
  if (!resize_) return image;
  const auto [least, most] = *resize_;
  return with_shorter_side(image, random_side(least, most, patch_step_.value_or(1), draws));
}

Cut ImageSpec::cut(Size image, Size size, uint64_t draws, size_t row,
                   ColumnContext& context) const {
  const Region whole{0, 0, size.width, size.height};
  switch (crop_) {
    case CropMode::kCenter:
      return resize_ ? cut_window(image, size, center_corner(image, size))
                     : Cut{center_box(image, size, fraction_), whole};
    case CropMode::kRandom:
      return {context.framings.shared_crop(
                  row, draws, [&] { return random_box(image, area_, aspect_, draws); }),
              whole};
    case CropMode::kPad:
      return {{}, fitted_region(image, size)};
    case CropMode::kPatch:
      return cut_window(image, size, patch_corner(image, draws, row, context));
    default:
      return {{}, whole};
  }
}

Corner ImageSpec::patch_corner(Size image, uint64_t draws, size_t row,
                               ColumnContext& context) const {
  const size_t step = patch_step_.value_or(1);
  const Corner corner = random_corner(image, size_, padding_, step, draws);
  if (!patch_step_) return corner;
  const Framings::Patch& first = context.framings.shared_patch(row, draws, {image, step, corner});
  // An image that was scaled down has its sides rounded, so they may be off by a step.
  const auto agree = [&](size_t own, size_t other) {
    const auto [least, most] = std::minmax({own * first.step, other * step});
    return most - least <= step * first.step;
  };
  if (!agree(image.width, first.image.width) || !agree(image.height, first.image.height)) {
    throw Fault(concat("is ", image.width, " by ", image.height,
                       " pixels and another image of its row ", first.image.width, " by ",
                       first.image.height, ", but their patches are ", size_.width, " and ",
                       size_.width / step * first.step,
                       " wide, and so cannot cover the same ground; give sizes in the images' "
                       "proportion, or give one Image another view="));
  }
  const auto own = [&](int64_t at) {
    return at / static_cast<int64_t>(first.step) * static_cast<int64_t>(step);
  };
  return {own(first.corner.x), own(first.corner.y)};
}

Flip ImageSpec::flip(uint64_t draws) const {
  if (flip_ == FlipMode::kNone) return {};
  const Flip drawn = random_flip(draws);
  return {drawn.x && flip_ != FlipMode::kVertical, drawn.y && flip_ != FlipMode::kHorizontal,
          drawn.transposed && flip_ == FlipMode::kAll};
}

}  // namespace fastread
