// Adding columns that a plan describes, as it does NumPy's arrays, to a table.
#pragma once

#include "plan/plan.h"
#include "table/table.h"

namespace fastread {

// Adds the column of one node, whose levels name `buffers` by number. Those must outlive the
// table. A node that reaches outside its buffers throws std::invalid_argument.
void add_plain_column(Table& table, const PlanNode& plan, std::span<const Bytes> buffers);

}  // namespace fastread
