#include "columns/cell_shape.h"

namespace fastread {
namespace {

constexpr int64_t kVaries = -1;
constexpr int64_t kNamed = -2;

}  // namespace

CellShape::CellShape(const PlanNode& plan, WantedKeys& keys) : dims_(plan.integers("shape")) {
  varies_ = !dims_.empty() && dims_[0] == kVaries;
  if (varies_) dims_.erase(dims_.begin());
  const std::vector<std::string_view> names = plan.texts("shape_names");
  for (size_t axis = 0; axis < dims_.size(); ++axis) {
    if (dims_[axis] >= 0) continue;
    if (dims_[axis] != kNamed || names_.size() == names.size()) throw_bad_plan("shape");
    const std::string_view key = names[names_.size()];
    names_.push_back({std::string(key), keys.slot(key), axis});
    dims_[axis] = 0;
  }
  // An image's `channels` are those of its output, and say nothing of its raw pixels.
  if (!names_.empty() && plan.text("kind") == "raw")
    names_.back().channels = plan.optional_count("channels");
}

int64_t CellShape::value_of(const Name& name, const Tile& tile, size_t row) {
  const Value stored = read_as(tile.value(row, name.slot), ValueKind::kInt64, name.key);
  int64_t value = 0;
  if (stored.kind() != ValueKind::kInt64 || read_values(stored, std::span(&value, 1)) != 1 ||
      value < 0) {
    throw Fault(
        "is named in a shape, so it must hold one int64 that is not negative; check the "
        "name, or give the size as a number",
        name.key);
  }
  if (name.channels && std::cmp_not_equal(value, *name.channels)) {
    throw Fault(concat("is ", value, ", but mean and std are for ", *name.channels,
                       " channels; give one value for each channel, or one for all"),
                name.key);
  }
  return value;
}

std::vector<int64_t> CellShape::dims(const Tile& tile) const {
  std::vector<int64_t> dims = dims_;
  if (tile.size() != 0) this->dims(tile, 0, dims);
  return dims;
}

void CellShape::dims(const Tile& tile, size_t row, std::span<int64_t> out) const {
  std::ranges::copy(dims_, out.begin());
  for (const Name& name : names_) out[name.axis] = value_of(name, tile, row);
}

void CellShape::expect(const Tile& tile, std::span<const int64_t> dims,
                       const ColumnContext& context) const {
  for (const Name& name : names_) {
    for (size_t row = 0; row < tile.size(); ++row) {
      const int64_t value = value_of(name, tile, row);
      if (value == dims[name.axis]) continue;
      throw Fault(concat("is ", value, ", but ", dims[name.axis],
                         " in the first row of the batch (", context.first_row,
                         "), and a batch has one shape; use shape=(None,) or a batch size of 1"),
                  name.key)
          .fatal();
    }
  }
}

std::string shape_text(std::span<const int64_t> dims) {
  std::string text;
  for (const int64_t dim : dims)
    text += concat(text.empty() ? "" : ", ", dim == kVaries ? "None" : std::to_string(dim));
  return concat('(', text, dims.size() == 1 ? ",)" : ")");
}

}  // namespace fastread
