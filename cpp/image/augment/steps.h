// The steps of an Image's `augment`, as a tree that has been read from a plan and checked. These
// are plain values. A Recipe owns them, and never changes them.
#pragma once

#include <variant>

#include "image/augment/amount.h"
#include "image/augment/augmentation.h"

namespace fastread {

// The most steps that one image can get. Python has the same limit, in fastread/aug/_lists.py.
inline constexpr size_t kMostDrawnSteps = 64;

struct RecipeStep;

struct ColourStep {
  OperationKind kind;
  Amount amount;
};

struct RotateStep {
  Amount degrees;  // Anticlockwise.
};

struct ShearStep {
  Amount x, y;
  bool slope;   // Whether the amounts are tangents, rather than degrees.
  bool corner;  // Whether the top left corner stays in place, rather than the centre.
};

struct TranslateStep {
  Amount x, y;
  bool pixels;  // Whether the amounts count pixels, rather than fractions of a side.
  bool whole;   // Whether each shift is cut to whole pixels.
};

struct EraseStep {
  std::array<double, 2> area;
  std::array<double, 2> aspect;               // Height over width.
  std::optional<std::array<float, 4>> value;  // As in Erasure.
};

// Runs its steps in order.
struct ComposeStep {
  std::vector<RecipeStep> steps;
};

struct OneOfStep {
  std::vector<RecipeStep> steps;  // Never empty.
  size_t picks;
};

struct ShuffledStep {
  std::vector<RecipeStep> steps;  // At most kMostDrawnSteps.
};

struct RecipeStep {
  std::variant<ComposeStep, OneOfStep, ShuffledStep, ColourStep, RotateStep, ShearStep,
               TranslateStep, EraseStep>
      action;
  double chance = 1;

  // These cover the step and all inside it, whatever their chances.
  bool recolours = false;
  bool moves = false;
  bool erases = false;
  size_t longest_draw = 1;  // The most steps that one image can get.
};

// Returns the `augment` field of an image column's node, as a ComposeStep. Throws
// std::invalid_argument for an amount out of range, or a tree that is past a limit.
RecipeStep read_recipe_steps(const PlanNode& image);

// What a plan calls the step of an operation. `kind` must not be kWarp.
std::string_view colour_step_name(OperationKind kind);

}  // namespace fastread
