// The distribution from which a step draws its strength. It is an immutable value, which any
// thread may use. Its draws never change between releases.
#pragma once

#include <optional>
#include <vector>

#include "plan/plan.h"

namespace fastread {

class Amount {
 public:
  // The values that an amount may take.
  struct Bounds {
    double least;
    double most;
    bool whole = false;
  };

  // Always 0.
  Amount() = default;
  // Throws std::invalid_argument if a draw could lie outside `bounds`.
  Amount(const PlanNode& node, Bounds bounds);

  double draw(uint64_t key) const;

 private:
  struct Normal {
    double mean;
    double deviation;
  };

  // With no choices, a draw lies from `low_` to `high_`, and is uniform unless `normal_` is set.
  std::vector<double> choices_;
  double low_ = 0;
  double high_ = 0;
  std::optional<Normal> normal_;
  bool whole_ = false;
};

}  // namespace fastread
