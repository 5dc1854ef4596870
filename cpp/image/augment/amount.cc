#include "image/augment/amount.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/hash.h"

namespace fastread {
namespace {

constexpr size_t kMostChoices = 256;

// NaN lies within no bounds.
bool lies_within(double value, Amount::Bounds bounds) {
  return value >= bounds.least && value <= bounds.most &&
         (!bounds.whole || value == std::floor(value));
}

}  // namespace

Amount::Amount(const PlanNode& node, Bounds bounds) : whole_(bounds.whole) {
  const auto allowed = [&](double value) { return lies_within(value, bounds); };
  if (node.has("choices")) {
    node.expect_fields("choices");
    choices_ = node.reals("choices");
    if (choices_.empty() || choices_.size() > kMostChoices ||
        !std::ranges::all_of(choices_, allowed))
      throw_bad_plan("choices");
    return;
  }
  node.expect_fields("range normal");
  const std::vector<double> ends = node.reals("range");
  if (ends.size() != 2 || !std::ranges::all_of(ends, allowed) || ends[0] > ends[1])
    throw_bad_plan("range");
  low_ = ends[0];
  high_ = ends[1];
  if (!node.has("normal")) return;
  const std::vector<double> normal = node.reals("normal");
  if (normal.size() != 2 || !std::isfinite(normal[0]) || !std::isfinite(normal[1]) || normal[1] < 0)
    throw_bad_plan("normal");
  normal_ = {normal[0], normal[1]};
}

double Amount::draw(uint64_t key) const {
  if (!choices_.empty()) return choices_[below(derive(key, 0), choices_.size())];
  if (normal_) {
    // The Box-Muller transform.
    const double standard = std::sqrt(-2 * std::log(1 - unit_draw(key, 0))) *
                            std::cos(2 * std::numbers::pi * unit_draw(key, 1));
    const double value = std::clamp(normal_->mean + normal_->deviation * standard, low_, high_);
    return whole_ ? std::floor(value + 0.5) : value;
  }
  if (whole_) {
    return low_ +
           static_cast<double>(below(derive(key, 0), static_cast<uint64_t>(high_ - low_) + 1));
  }
  return std::min(low_ + (high_ - low_) * unit_draw(key, 0), high_);
}

}  // namespace fastread
