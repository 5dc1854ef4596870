// Lists of lists, as TFDS stores a Sequence of Sequences.
#pragma once

#include "columns/column.h"

namespace fastread {

// Divides each of the ragged rows of `flat` by the lengths that the record has under the keys in
// the plan's `row_lengths`, innermost first. Each key adds a ragged level.
std::unique_ptr<Column> nested_column(std::unique_ptr<Column> flat, const PlanNode& plan,
                                      WantedKeys& keys);

}  // namespace fastread
