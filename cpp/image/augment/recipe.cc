#include "image/augment/recipe.h"

#include <cmath>
#include <numbers>
#include <numeric>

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

// Adds the draws of steps to one Augmentation.
class StepDrawer {
 public:
  StepDrawer(Size size, Augmentation& drawn)
      : size_(size),
        width_(static_cast<double>(size.width)),
        height_(static_cast<double>(size.height)),
        drawn_(drawn) {}

  void draw(const RecipeStep& step, uint64_t key) {
    if (step.chance < 1 && unit_draw(key, 0) >= step.chance) return;
    std::visit([&](const auto& action) { add(action, derive(key, 1)); }, step.action);
  }

 private:
  // A step's key depends only on how many steps of its own family come before it. So an input and
  // its target are warped alike, even if only one of them has colour steps.
  void add(const ComposeStep& group, uint64_t key) {
    std::array<uint64_t, 3> earlier{};
    for (const RecipeStep& step : group.steps) {
      const size_t family = step.moves ? 0 : step.erases ? 1 : 2;
      draw(step, derive(derive(key, family), earlier[family]++));
    }
  }

  void add(const OneOfStep& group, uint64_t key) {
    for (uint64_t pick = 0; pick < group.picks; ++pick) {
      draw(group.steps[below(derive(key, 2 * pick), group.steps.size())],
           derive(key, 2 * pick + 1));
    }
  }

  void add(const ShuffledStep& group, uint64_t key) {
    std::array<uint8_t, kMostDrawnSteps> order{};
    std::iota(order.begin(), order.end(), uint8_t{0});
    const size_t count = group.steps.size();
    for (size_t turn = 0; turn < count; ++turn) {
      std::swap(order[turn], order[turn + below(derive(key, 2 * turn), count - turn)]);
      draw(group.steps[order[turn]], derive(key, 2 * turn + 1));
    }
  }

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
