#include "columns/value_column.h"

#include "columns/cell_shape.h"

namespace fastread {
namespace {

std::unique_ptr<Column> value_column(const PlanNode& plan, WantedKeys& keys) {
  const bool sequence = plan.flag("sequence");
  if (plan.flag("required")) keys.require({{std::string(plan.text("key")), sequence}});
  if (sequence || CellShape(plan, keys).varies()) return ragged_column(plan, keys);
  return dense_column(plan, keys);
}

const ColumnKind kInt64Column("int64", {value_column, kValueColumnFields});
const ColumnKind kFloatColumn("float", {value_column, kValueColumnFields});
const ColumnKind kBytesColumn("bytes", {value_column, kValueColumnFields});
const ColumnKind kRawColumn("raw", {value_column, kValueColumnFields});
const ColumnKind kCategoryColumn("category", {value_column, kValueColumnFields});
const ColumnKind kArrayColumn("array", {value_column, kValueColumnFields});

}  // namespace
}  // namespace fastread
