#include "image/augment/recipe.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/hash.h"

namespace fastread {
namespace {

constexpr uint64_t kEraseTries = 10;

double radians_of(double degrees) { return degrees * (std::numbers::pi / 180); }

// The linear map `linear`, moved so that `fixed` stays in its place.
Affine keeping_in_place(Point fixed, Affine linear) {
  const Point moved = linear(fixed);
  linear.x0 = fixed.x - moved.x;
  linear.y0 = fixed.y - moved.y;
  return linear;
}

bool changes_nothing(OperationKind kind, double amount) {
  switch (kind) {
    case OperationKind::kBrightness:
    case OperationKind::kContrast:
    case OperationKind::kSaturation:
    case OperationKind::kSharpness:
      return amount == 1;
    case OperationKind::kPosterize:
      return amount == 8;
    case OperationKind::kSolarize:
      return amount > 255;
    case OperationKind::kSolarizeAdd:
    case OperationKind::kBlur:
    case OperationKind::kNoise:
      return amount == 0;
    default:  // Even a hue shift of 0 rounds the colours on their way through HSV.
      return false;
  }
}

// Gives the steps of a list their keys, in turn. A step's key depends only on how many steps of its
// own family come before it. So an input and its target are warped and erased alike, even if only
// one of them has colour steps.
class SiblingKeys {
 public:
  explicit SiblingKeys(uint64_t list_key) : list_key_(list_key) {}

  uint64_t next(const RecipeStep& step) {
    const size_t family = step.moves ? 0 : step.erases ? 1 : 2;
    return derive(derive(list_key_, family), earlier_[family]++);
  }

 private:
  uint64_t list_key_;
  std::array<uint64_t, 3> earlier_{};
};

// Adds the draws of steps to one Augmentation.
class StepDrawer {
 public:
  StepDrawer(Size size, Augmentation& drawn)
      : size_(size),
        width_(static_cast<double>(size.width)),
        height_(static_cast<double>(size.height)),
        drawn_(drawn) {}

  // NOLINTBEGIN(misc-no-recursion): read_recipe_steps has limited the depth.
  void draw(const RecipeStep& step, uint64_t key) {
    if (step.chance < 1 && unit_draw(key, 0) >= step.chance) return;
    std::visit([&](const auto& action) { add(action, derive(key, 1)); }, step.action);
  }

 private:
  void add(const ComposeStep& group, uint64_t key) {
    SiblingKeys keys(key);
    for (const RecipeStep& step : group.steps) draw(step, keys.next(step));
  }

  void add(const OneOfStep& group, uint64_t key) {
    for (uint64_t pick = 0; pick < group.picks; ++pick) {
      draw(group.steps[below(derive(key, 2 * pick), group.steps.size())],
           derive(key, 2 * pick + 1));
    }
  }

  // Each step draws its own rank, so the order of any two does not depend on the others.
  void add(const ShuffledStep& group, uint64_t key) {
    struct Turn {
      uint64_t key;
      const RecipeStep* step;
    };
    std::array<Turn, kMostDrawnSteps> room;
    const std::span turns = std::span(room).first(group.steps.size());
    SiblingKeys keys(key);
    for (size_t i = 0; i < turns.size(); ++i)
      turns[i] = {keys.next(group.steps[i]), &group.steps[i]};
    std::ranges::sort(turns, {}, [](const Turn& turn) { return derive(turn.key, 2); });
    for (const Turn& turn : turns) draw(*turn.step, turn.key);
  }
  // NOLINTEND(misc-no-recursion)

  void add(const ColourStep& step, uint64_t key) {
    const double amount = step.amount.draw(derive(key, 0));
    if (!changes_nothing(step.kind, amount)) add_operation({step.kind, amount, derive(key, 1)});
  }

  void add(const RotateStep& step, uint64_t key) {
    const double degrees = step.degrees.draw(derive(key, 0));
    double cos = std::cos(radians_of(degrees));
    double sin = std::sin(radians_of(degrees));
    if (std::fmod(degrees, 90) == 0) {  // Quarter turns are exact, so that they blend no pixels.
      cos = std::round(cos);
      sin = std::round(sin);
    }
    add_warp(keeping_in_place(centre(), {cos, sin, 0, -sin, cos, 0}));
  }

  // Shears along x and then along y, which keeps areas.
  void add(const ShearStep& step, uint64_t key) {
    const auto slope = [&](double amount) {
      return step.slope ? amount : std::tan(radians_of(amount));
    };
    const double x = slope(step.x.draw(derive(key, 0)));
    const double y = slope(step.y.draw(derive(key, 1)));
    add_warp(keeping_in_place(step.corner ? Point{} : centre(), {1, -x, 0, -y, 1 + x * y, 0}));
  }

  void add(const TranslateStep& step, uint64_t key) {
    const auto shift = [&](double amount, double side) {
      const double pixels = step.pixels ? amount : amount * side;
      // 0.29 * 100 is 28.999999999999996, which must give 29.
      return step.whole ? std::trunc(pixels * (1 + 1e-9)) : pixels;
    };
    add_warp({.x0 = shift(step.x.draw(derive(key, 0)), width_),
              .y0 = shift(step.y.draw(derive(key, 1)), height_)});
  }

  void add(const EraseStep& step, uint64_t key) {
    for (uint64_t first = 1; first < 1 + 4 * kEraseTries; first += 4) {
      const double share = step.area[0] + (step.area[1] - step.area[0]) * unit_draw(key, first);
      const double area = share * width_ * height_;
      const double aspect =
          step.aspect[0] * std::pow(step.aspect[1] / step.aspect[0], unit_draw(key, first + 1));
      const auto width = static_cast<size_t>(std::nearbyint(std::sqrt(area / aspect)));
      const auto height = static_cast<size_t>(std::nearbyint(std::sqrt(area * aspect)));
      if (width >= size_.width || height >= size_.height) continue;
      if (width == 0 || height == 0) return;
      const size_t left = below(derive(key, first + 2), size_.width - width + 1);
      const size_t top = below(derive(key, first + 3), size_.height - height + 1);
      drawn_.erasures.push_back(
          {{left, top, left + width, top + height}, step.value, derive(key, 0)});
      return;
    }
  }

  Point centre() const { return {width_ / 2, height_ / 2}; }

  void add_warp(const Affine& warp) {
    if (warp != Affine{}) add_operation({.kind = OperationKind::kWarp, .warp = warp});
  }

  void add_operation(const Operation& operation) {
    drawn_.operations.reserve(8);  // One allocation holds any usual recipe.
    drawn_.operations.push_back(operation);
  }

  Size size_;
  double width_;
  double height_;
  Augmentation& drawn_;
};

}  // namespace

Augmentation Recipe::draw(uint64_t key, Size size) const {
  Augmentation drawn;
  if (may_change_pixels() || steps_.erases) StepDrawer(size, drawn).draw(steps_, key);
  return drawn;
}

}  // namespace fastread
