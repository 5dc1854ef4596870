// The steps of an Image's `augment`, with their chances and ranges.
#pragma once

#include "image/augment/augmentation.h"
#include "plan/plan.h"

namespace fastread {

// An image column owns it. Immutable.
class Recipe {
 public:
  // Reads the `augment` field of an image column's node.
  explicit Recipe(const PlanNode& image) : empty_(!image.has("augment")) {}

  // Whether any draw could have an Operation. Erasures do not count.
  bool may_change_pixels() const { return !empty_; }

  // The same `key` always gives the same draws. `size` is the framed image's.
  Augmentation draw(uint64_t /*key*/, Size /*size*/) const { return {}; }

 private:
  bool empty_;
};

}  // namespace fastread
