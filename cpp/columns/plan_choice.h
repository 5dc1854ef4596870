// Reading a field of a plan that names one of a few choices.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "plan/plan.h"

namespace fastread {

// `names` are in the order of the enum `Choice`. Any other text throws std::invalid_argument.
template <typename Choice, size_t kCount>
Choice choice_of(const PlanNode& plan, std::string_view field,
                 const std::array<std::string_view, kCount>& names) {
  const auto* found = std::ranges::find(names, plan.text(field));
  if (found == names.end()) throw_bad_plan(field);
  return static_cast<Choice>(found - names.begin());
}

}  // namespace fastread
