// Mixup and CutMix, as a stage.
#pragma once

#include "loader/stage.h"
#include "plan/plan.h"

namespace fastread {

// The stage that a plan's `mixup` node describes. It mixes each row's images and targets with those
// of another row. The targets come from a column of kind `targets`, which has checked the labels.
// Throws std::invalid_argument for a bad node, and so does the stage for outputs that do not fit.
Stage mixup_stage(const PlanNode& plan);

}  // namespace fastread
