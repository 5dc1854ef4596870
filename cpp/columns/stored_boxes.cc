#include "columns/stored_boxes.h"

#include <algorithm>
#include <cmath>

#include "columns/plan_choice.h"
#include "image/boxes.h"
#include "image/turn.h"

namespace fastread {
namespace {

// How far a box may stick out of its image, as a fraction of the side. Annotations often stick out
// a little; one that goes further was probably stored in another form, and is refused.
constexpr double kMostOutside = 0.5;

// Both in the order of StoredBoxes::Form.
constexpr std::array<std::string_view, 4> kBoxForms{"yxyx", "xyxy", "xywh", "cxcywh"};
constexpr std::array<std::array<std::string_view, 4>, 4> kBoxNumberNames{
    {{"ymin", "xmin", "ymax", "xmax"},
     {"xmin", "ymin", "xmax", "ymax"},
     {"x", "y", "width", "height"},
     {"center x", "center y", "width", "height"}}};

std::string size_in_words(Size size) { return concat(size.width, " by ", size.height); }

}  // namespace

StoredBoxes::StoredBoxes(const PlanNode& plan, WantedKeys& keys)
    : required_(plan.flag("required")),
      pixels_(plan.flag("stored_pixels")),
      upright_(plan.optional_flag("upright")),
      resized_(plan.flag("resized")) {
  if (plan.has("stored")) form_ = choice_of<Form>(plan, "stored", kBoxForms);
  if (plan.has("size_key")) size_slot_ = keys.slot(plan.text("size_key"));
  for (const std::string_view key : plan.texts("keys")) {
    Keys& own = keys_.emplace_back();
    own.names[0] = key;
    for (size_t side = 0; side < 4; ++side)
      own.names[1 + side] = concat(key, '/', kBoxNumberNames[0][side]);
    for (size_t i = 0; i < own.names.size(); ++i) own.slots[i] = keys.slot(own.names[i]);
  }
  if (keys_.empty()) throw_bad_plan("keys");
  if (!required_) return;
  WantedKeys::Requirement any;
  for (const Keys& own : keys_) {
    for (const std::string& name : own.names) any.push_back({name});
  }
  keys.require(any);
}

std::vector<Box> StoredBoxes::read(const Tile& tile, size_t row, const FramedImage& image) const {
  const Numbers numbers = numbers_in(tile, row);
  const std::optional<Size> stated = stated_size(tile, row);
  const std::optional<bool> upright = stated ? drawn_upright(*stated, image) : upright_;
  std::vector<Box> boxes;
  if (numbers.values.empty()) return boxes;
  const Drawing drawing = drawing_on(image, upright, stated);
  boxes.reserve(numbers.values.size() / 4);
  for (std::span rest(numbers.values); !rest.empty(); rest = rest.subspan(4))
    boxes.push_back(
        upright_box(checked_box(rest.first<4>(), numbers, drawing), drawing.orientation));
  if (pixels_) expect_no_fractions(numbers, drawing);
  return boxes;
}

StoredBoxes::Numbers StoredBoxes::numbers_in(const Tile& tile, size_t row) const {
  for (const Keys& keys : keys_) {
    const std::string& key = keys.names[0];
    std::vector<float> values = list_in(tile, row, keys, 0);
    if (values.size() % 4 != 0)
      throw Fault(concat("has ", values.size(), " values, not four for each box; check the key"),
                  key);
    if (!values.empty()) return {std::move(values), form_, &key};
    // The keys of the sides say what each holds, whatever the form of a single list would be.
    values = interleaved(tile, row, keys);
    if (!values.empty()) return {std::move(values), Form::kYxyx, &key};
  }
  return {};
}

std::vector<float> StoredBoxes::list_in(const Tile& tile, size_t row, const Keys& keys,
                                        size_t which) const {
  const std::string& key = keys.names[which];
  const Value stored = tile.value(row, keys.slots[which]);
  // A table refuses the name of a struct, whose fields may yet be the four sides.
  const bool has_sides = which == 0 && tile.value(row, keys.slots[1]).is_typed();
  if (!stored.present() && !has_sides) expect_no_nulls(stored, key, required_);
  if (const ShapedValue* shaped = stored.shaped(); shaped != nullptr && shaped->dims.size() > 1 &&
                                                   shaped->dims[0] != 0 &&
                                                   shaped->dims.back() != (which == 0 ? 4 : 1))
    throw Fault("has a list that is not one box; store four values for each", key);
  const Value value = read_as(stored, ValueKind::kFloat, key);
  std::vector<float> values(count_values(value));
  if (values.empty()) return values;
  if (value.kind() == ValueKind::kFloat) {
    read_values(value, std::span(values));
  } else if (value.kind() == ValueKind::kInt64 && pixels_) {
    std::vector<int64_t> integers(values.size());
    read_values(value, std::span(integers));
    std::ranges::transform(integers, values.begin(),
                           [](int64_t n) { return static_cast<float>(n); });
  } else {
    throw Fault(
        concat("holds ", name_of(value.kind()), " values, but boxes are floats; check the key",
               value.kind() == ValueKind::kInt64 ? ", or pass stored_pixels=True" : ""),
        key);
  }
  return values;
}

std::vector<float> StoredBoxes::interleaved(const Tile& tile, size_t row, const Keys& keys) const {
  std::vector<float> corners;
  for (size_t side = 0; side < 4; ++side) {
    const std::vector<float> values = list_in(tile, row, keys, 1 + side);
    if (side == 0) corners.resize(4 * values.size());
    if (4 * values.size() != corners.size()) {
      throw Fault(concat("has ", values.size(), " values, but ", quote(keys.names[1]), " has ",
                         corners.size() / 4, "; write one of each for every box"),
                  keys.names[1 + side]);
    }
    for (size_t i = 0; i < values.size(); ++i) corners[4 * i + side] = values[i];
  }
  return corners;
}

std::optional<Size> StoredBoxes::stated_size(const Tile& tile, size_t row) const {
  if (!size_slot_) return std::nullopt;
  const Value value = read_as(tile.value(row, *size_slot_), ValueKind::kInt64, key());
  std::array<int64_t, 2> sides{};
  if (value.kind() != ValueKind::kInt64 || read_values(value, std::span(sides)) != sides.size() ||
      std::ranges::min(sides) <= 0)
    return std::nullopt;
  return Size{static_cast<size_t>(sides[0]), static_cast<size_t>(sides[1])};
}

std::optional<bool> StoredBoxes::drawn_upright(Size stated, const FramedImage& image) const {
  const Size stored = turned_size(image.upright_size, image.applied_orientation);
  const Size shown = turned_size(stored, image.exif_orientation);
  // A scaled copy may be squeezed, so all that its size tells is which side is the longer.
  const auto fits = [&](Size size) {
    if (!resized_) return size == stated;
    return shown == stored || stated.width == stated.height ||
           (size.width > size.height) == (stated.width > stated.height);
  };
  if (fits(stored) && fits(shown)) return upright_;
  if ((fits(stored) || fits(shown)) && upright_.value_or(fits(shown)) == fits(shown))
    return fits(shown);
  std::string cure = "check that they belong together, or pass resized=True for scaled copies";
  if (fits(stored) || fits(shown)) {
    cure = "EXIF turns the image, so the JSON's size contradicts Boxes' upright=; leave that out";
  } else if (stated == Size{stored.height, stored.width}) {
    cure =
        "if the file has lost its EXIF orientation, restore that, and otherwise correct the JSON";
  }
  throw Fault(concat("the image is ", size_in_words(upright_.value_or(true) ? shown : stored),
                     " pixels, but the JSON says ", size_in_words(stated), "; ", cure));
}

StoredBoxes::Drawing StoredBoxes::drawing_on(const FramedImage& image, std::optional<bool> upright,
                                             std::optional<Size> stated) const {
  if (resized_ && !stated)
    throw Fault(
        "the JSON has no width and height for the image, which resized=True needs; add them");
  try {
    const int orientation = image.orientation_of_annotation(upright, "Boxes");
    return {stated.value_or(turned_size(image.upright_size, orientation)), orientation,
            stated.has_value()};
  } catch (const Fault& fault) {
    throw fault.under(key());
  }
}

Box StoredBoxes::checked_box(std::span<const float, 4> values, const Numbers& numbers,
                             const Drawing& drawing) const {
  const auto [a, b, c, d] = std::array<double, 4>{values[0], values[1], values[2], values[3]};
  Box box;
  switch (numbers.form) {
    case Form::kYxyx:
      box = {{b, d}, {a, c}};
      break;
    case Form::kXyxy:
      box = {{a, c}, {b, d}};
      break;
    case Form::kXywh:
      box = {{a, a + c}, {b, b + d}};
      break;
    case Form::kCxcywh:
      box = {{a - c / 2, a + c / 2}, {b - d / 2, b + d / 2}};
      break;
  }
  const auto in_fractions = [&](Interval stretch, size_t side) {
    const double unit = pixels_ ? static_cast<double>(side) : 1;
    return Interval{stretch.begin / unit, stretch.end / unit};
  };
  box = {in_fractions(box.x, drawing.size.width), in_fractions(box.y, drawing.size.height)};

  const auto refuse = [&](std::string_view problem) {
    throw Fault(concat("has the box ", worded(values, numbers.form), problem), *numbers.key);
  };
  if (!std::isfinite(a + b + c + d))
    refuse(pixels_ ? "; store finite numbers" : "; store fractions of the image's size");
  if (box.x.begin > box.x.end || box.y.begin > box.y.end) {
    refuse(numbers.form == Form::kXywh || numbers.form == Form::kCxcywh
               ? "; store no negative width or height"
               : "; store each min below its max, or name the order with stored=, as in \"xywh\"");
  }
  // A stated size has confirmed the scale. Boxes around hidden parts can then go any way out.
  if (pixels_ && drawing.size_is_stated) return box;
  if (std::min(box.x.begin, box.y.begin) < -kMostOutside ||
      std::max(box.x.end, box.y.end) > 1 + kMostOutside) {
    refuse(pixels_ ? concat(", far outside its image of ", size_in_words(drawing.size),
                            " pixels; check stored= and upright=, and that the image has not been "
                            "resized since")
                   : ", far outside its image; pass stored_pixels=True if those are pixels, or "
                     "check stored= and store fractions of the image's size");
  }
  return box;
}

// Fractions that are read as pixels put every box within the image's first pixel.
void StoredBoxes::expect_no_fractions(const Numbers& numbers, const Drawing& drawing) {
  constexpr size_t kLeastSide = 4;  // In a smaller image, that pixel may be meant.
  const std::span values(numbers.values);
  if (std::min(drawing.size.width, drawing.size.height) < kLeastSide ||
      std::ranges::max(values) > 1 + kMostOutside ||
      std::ranges::all_of(values, [](float value) { return value == std::floor(value); }))
    return;
  throw Fault(concat("has only boxes within the image's first pixel, such as ",
                     worded(values.first<4>(), numbers.form),
                     "; if those are fractions, give Boxes(", "stored=",
                     quote(kBoxForms[static_cast<size_t>(numbers.form)]), ", stored_pixels=False)"),
              *numbers.key);
}

std::string StoredBoxes::worded(std::span<const float, 4> values, Form form) {
  std::string text;
  for (size_t i = 0; i < values.size(); ++i)
    text +=
        concat(i == 0 ? "(" : ", ", kBoxNumberNames[static_cast<size_t>(form)][i], ' ', values[i]);
  return text + ')';
}

}  // namespace fastread
