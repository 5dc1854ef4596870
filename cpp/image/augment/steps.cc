#include "image/augment/steps.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/dtype.h"

namespace fastread {
namespace {

// Python checks the same limits and bounds first, in fastread/aug, and explains them.
constexpr size_t kMostStepDepth = 8;
constexpr size_t kMostSteps = 1024;
constexpr Amount::Bounds kFactorBounds{0, 100};

struct ColourStepKind {
  std::string_view name;
  OperationKind operation;
  std::optional<Amount::Bounds> bounds = std::nullopt;  // None for a step with no amount.
};

constexpr std::array<ColourStepKind, 14> kColourStepKinds{{
    {"brightness", OperationKind::kBrightness, kFactorBounds},
    {"contrast", OperationKind::kContrast, kFactorBounds},
    {"saturation", OperationKind::kSaturation, kFactorBounds},
    {"sharpness", OperationKind::kSharpness, kFactorBounds},
    {"hue", OperationKind::kHue, Amount::Bounds{-0.5, 0.5}},
    {"posterize", OperationKind::kPosterize, Amount::Bounds{0, 8, true}},
    {"solarize", OperationKind::kSolarize, Amount::Bounds{0, 256}},
    {"solarize_add", OperationKind::kSolarizeAdd, Amount::Bounds{0, 128, true}},
    {"auto_contrast", OperationKind::kAutoContrast},
    {"equalize", OperationKind::kEqualize},
    {"invert", OperationKind::kInvert},
    {"gray", OperationKind::kGray},
    {"blur", OperationKind::kBlur, Amount::Bounds{0, 32}},
    {"noise", OperationKind::kNoise, Amount::Bounds{0, 255}},
}};

// An amount from -most to most, which is 0 if the field is missing.
Amount signed_amount(const PlanNode& node, std::string_view field, double most) {
  return node.has(field) ? Amount(node.node(field), {-most, most}) : Amount();
}

std::array<double, 2> ends_within(const PlanNode& node, std::string_view field, double least,
                                  double most) {
  const std::vector<double> ends = node.reals(field);
  const bool sound = ends.size() == 2 && least <= ends[0] && ends[0] <= ends[1] && ends[1] <= most;
  if (!sound) throw_bad_plan(field);
  return {ends[0], ends[1]};
}

// Returns a step with the effects and the longest draw of `steps`, for a group to be its action.
// Either all of the steps run, or `picks` of them.
RecipeStep group_of(const std::vector<RecipeStep>& steps, std::optional<size_t> picks) {
  RecipeStep group;
  size_t sum = 0;
  size_t longest = 0;
  for (const RecipeStep& step : steps) {
    group.recolours |= step.recolours;
    group.moves |= step.moves;
    group.erases |= step.erases;
    sum += step.longest_draw;
    longest = std::max(longest, step.longest_draw);
  }
  // An empty group counts too, so that the limit bounds the time of a draw.
  group.longest_draw = std::max<size_t>(picks ? *picks * longest : sum, 1);
  if (group.longest_draw > kMostDrawnSteps) throw_bad_plan("too many steps for one image");
  return group;
}

class StepReader {
 public:
  explicit StepReader(const PlanNode& image)
      : channels_(image.count("channels", 1)), dtype_(dtype_named(image.text("dtype"))) {}

  // NOLINTBEGIN(misc-no-recursion): read_list limits the depth.
  // `depth` is 1 for the Image's own list.
  std::vector<RecipeStep> read_list(const PlanNode& owner, std::string_view field, size_t depth) {
    const size_t size = owner.texts(field).size();
    count_ += size;
    if (count_ > kMostSteps) throw_bad_plan("too many steps");
    if (size != 0 && depth > kMostStepDepth) throw_bad_plan("steps nested too deeply");
    std::vector<RecipeStep> steps;
    for (const PlanNode& node : owner.nodes(field)) {
      steps.push_back(read_step(node, depth));
      const double chance = node.has("p") ? node.real("p") : 1;
      if (const bool sound = chance >= 0 && chance <= 1; !sound) throw_bad_plan("p");
      steps.back().chance = chance;
    }
    return steps;
  }

 private:
  RecipeStep read_step(const PlanNode& node, size_t depth) {
    const std::string_view kind = node.text("kind");
    if (kind == "compose" || kind == "shuffled" || kind == "one_of") return read_group(node, depth);
    if (kind == "erase") return {.action = read_erase(node), .erases = true};
    if (kind == "rotate") {
      node.expect_fields("p amount");
      return {.action = RotateStep{Amount(node.node("amount"), {-360, 360})}, .moves = true};
    }
    if (kind == "shear") {
      node.expect_fields("p x y slope corner");
      const double most = node.flag("slope") ? 5 : 80;
      return {.action = ShearStep{signed_amount(node, "x", most), signed_amount(node, "y", most),
                                  node.flag("slope"), node.flag("corner")},
              .moves = true};
    }
    if (kind == "translate") {
      node.expect_fields("p x y pixels whole");
      const double most = node.flag("pixels") ? 65536 : 1;
      return {
          .action = TranslateStep{signed_amount(node, "x", most), signed_amount(node, "y", most),
                                  node.flag("pixels"), node.flag("whole")},
          .moves = true};
    }
    return read_colour(node);
  }

  RecipeStep read_group(const PlanNode& node, size_t depth) {
    const std::string_view kind = node.text("kind");
    node.expect_fields(kind == "one_of" ? "p steps n" : "p steps");
    std::vector<RecipeStep> steps = read_list(node, "steps", depth + 1);
    if (kind == "one_of") {
      const size_t picks = node.count("n", 1);
      if (steps.empty() || picks > kMostDrawnSteps) throw_bad_plan("one_of");
      RecipeStep group = group_of(steps, picks);
      group.action = OneOfStep{std::move(steps), picks};
      return group;
    }
    RecipeStep group = group_of(steps, std::nullopt);
    if (kind == "shuffled") {
      group.action = ShuffledStep{std::move(steps)};
    } else {
      group.action = ComposeStep{std::move(steps)};
    }
    return group;
  }
  // NOLINTEND(misc-no-recursion)

  RecipeStep read_colour(const PlanNode& node) const {
    const auto* kind =
        std::ranges::find(kColourStepKinds, node.text("kind"), &ColourStepKind::name);
    if (kind == kColourStepKinds.end()) throw_unknown_kind(node);
    node.expect_fields(kind->bounds ? "p amount" : "p");
    const ColourStep step{kind->operation,
                          kind->bounds ? Amount(node.node("amount"), *kind->bounds) : Amount()};
    const bool needs_colour = step.kind == OperationKind::kSaturation ||
                              step.kind == OperationKind::kHue || step.kind == OperationKind::kGray;
    if (needs_colour && channels_ == 1) return {.action = ComposeStep{}, .recolours = true};
    return {.action = step, .recolours = true};
  }

  EraseStep read_erase(const PlanNode& node) const {
    node.expect_fields("p area aspect value");
    EraseStep step{ends_within(node, "area", 0, 1), ends_within(node, "aspect", 1e-6, 1e6), {}};
    if (!node.has("value")) {
      if (!is_float(dtype_)) throw_bad_plan("value");
      return step;
    }
    const std::vector<double> given = node.reals("value");
    if (given.size() != 1 && given.size() != channels_) throw_bad_plan("value");
    const double most = is_float(dtype_)           ? double{std::numeric_limits<float>::max()}
                        : dtype_ == DType::kUint16 ? 65535
                                                   : 255;
    const double least = is_float(dtype_) ? -most : 0;
    std::array<float, 4> values{};
    for (size_t channel = 0; channel < values.size(); ++channel) {
      const double value = given[channel % given.size()];
      if (const bool sound = value >= least && value <= most; !sound) throw_bad_plan("value");
      values[channel] = static_cast<float>(value);
    }
    step.value = values;
    return step;
  }

  size_t channels_;
  DType dtype_;
  size_t count_ = 0;
};

}  // namespace

RecipeStep read_recipe_steps(const PlanNode& image) {
  std::vector<RecipeStep> steps = StepReader(image).read_list(image, "augment", 1);
  RecipeStep all = group_of(steps, std::nullopt);
  all.action = ComposeStep{std::move(steps)};
  return all;
}

std::string_view colour_step_name(OperationKind kind) {
  return std::ranges::find(kColourStepKinds, kind, &ColourStepKind::operation)->name;
}

}  // namespace fastread
