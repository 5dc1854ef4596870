// Draws what the steps of an Image's `augment` do to one image. The draws never change between
// releases; docs/formats.md gives their keys.
#pragma once

#include "image/augment/steps.h"

namespace fastread {

// An image column owns it. Immutable, so any thread may draw.
class Recipe {
 public:
  // Reads the `augment` field of an image column's node. Throws std::invalid_argument.
  explicit Recipe(const PlanNode& image) : steps_(read_recipe_steps(image)) {}

  // Whether any draw could have an Operation. Erasures do not count.
  bool may_change_pixels() const { return steps_.recolours || steps_.moves; }

  // The same `key` always gives the same draws. `size` is the framed image's.
  //
  // Recipes that have the same geometric steps draw the same warps, whatever other steps lie
  // between those. An operation that would change nothing is left out, so a gray image gets no
  // kSaturation, kHue or kGray. An erasure is never empty.
  Augmentation draw(uint64_t key, Size size) const;

 private:
  RecipeStep steps_;
};

}  // namespace fastread
