#include "columns/column.h"

#include "columns/nested_column.h"

namespace fastread {

std::unique_ptr<Column> make_column(const PlanNode& plan, WantedKeys& keys) {
  const ColumnType* type = ColumnKind::find(plan.text("kind"));
  if (type == nullptr) throw_unknown_kind(plan);
  plan.expect_fields(concat(type->fields, " branch row_lengths"));
  std::unique_ptr<Column> column = type->make(plan, keys);
  return plan.has("row_lengths") ? nested_column(std::move(column), plan, keys) : std::move(column);
}

}  // namespace fastread
