#include "pipeline/columns/column.h"

#include "pipeline/columns/cell_shape.h"
#include "pipeline/columns/gpu_image_column.h"

namespace fastread {

size_t KeySlots::slot(std::string_view key) {
  const auto [entry, added] = slots_.emplace(key, keys_.size());
  if (added) keys_.emplace_back(key);
  return entry->second;
}

const Workspace::Lead& Workspace::lead(uint64_t image, size_t row) const {
  for (const Lead& each : leads) {
    if (each.image == image && each.row == row) return each;
  }
  throw_bad_plan("follows");
}

std::unique_ptr<Column> make_column(const PlanNode& plan, WantedKeys& keys) {
  const std::string_view kind = plan.text("kind");
  if (kind == "record") return record_column();
  if (kind == "origin") return origin_column();
  if (kind == "index") return index_column();
  if (kind == "image") return image_column(plan, keys);
  if (kind == "gpu_image") return gpu_image_column(plan, keys);
  if (kind == "mask") return mask_column(plan, keys);
  if (kind == "boxes") return boxes_column(plan, keys);
  if (kind == "table") return table_column(plan);
  if (kind == "partition") return partition_column(plan, keys);
  if (plan.flag("sequence") || CellShape(plan, keys).varies()) return ragged_column(plan, keys);
  return dense_column(plan, keys);
}

}  // namespace fastread
