// The two columns behind Int64, Float, Bytes, Text, Raw, Category, Array and Sequence.
// value_column.cc chooses one.
#pragma once

#include "columns/column.h"

namespace fastread {

inline constexpr std::string_view kValueColumnFields =
    "key dtype sequence shape shape_names required default pad truncate refuse_empty offset stored "
    "mean std channels pad_left pad_multiple buckets vocabulary words integers unsigned skip_bom "
    "nesting";

std::unique_ptr<Column> dense_column(const PlanNode& plan, WantedKeys& keys);
std::unique_ptr<Column> ragged_column(const PlanNode& plan, WantedKeys& keys);

}  // namespace fastread
