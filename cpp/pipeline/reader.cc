#include "pipeline/reader.h"

namespace fastread {
namespace {

std::vector<Reader::Entry> make_columns(const PlanNode& plan, WantedKeys& keys) {
  std::vector<Reader::Entry> columns;
  size_t first_output = 0;
  for (const PlanNode& node : plan.nodes("columns")) {
    std::unique_ptr<Column> column = make_column(node, keys);
    const size_t outputs = column->outputs();
    columns.push_back({std::move(column), first_output, outputs});
    first_output += outputs;
  }
  if (columns.empty()) throw_bad_plan("columns");
  return columns;
}

}  // namespace

Reader::Reader(const PlanNode& plan, WantedKeys keys)
    : source_(make_source(plan.node("source"))),
      columns_(make_columns(plan, keys)),
      parser_(keys.features.keys(), keys.lists.keys()) {
  for (const Entry& entry : columns_) {
    row_bytes_ += entry.column->row_bytes();
    needs_index_ |= entry.column->needs_index();
    needs_first_row_ |= entry.column->needs_first_row();
    for_gpu_ |= entry.column->for_gpu();
  }
}

}  // namespace fastread
