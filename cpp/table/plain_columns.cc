#include "table/plain_columns.h"

#include <algorithm>
#include <array>
#include <utility>

namespace fastread {
namespace {

constexpr auto kPlainKinds = std::to_array<std::pair<std::string_view, Level::Kind>>({
    {"fixed_list", Level::Kind::kFixedList},
    {"list", Level::Kind::kList},
    {"numbers", Level::Kind::kNumbers},
    {"strings", Level::Kind::kStrings},
    {"fixed_bytes", Level::Kind::kFixedBytes},
    {"padded_bytes", Level::Kind::kPaddedBytes},
    {"utf32", Level::Kind::kUtf32},
});

template <typename Number>
Number checked_product(Number left, Number right) {
  Number product = 0;
  if (__builtin_mul_overflow(left, right, &product) || std::cmp_greater(product, INT64_MAX / 128) ||
      std::cmp_less(product, INT64_MIN / 128))
    throw_bad_plan("shape");
  return product;
}

// The leaf's axes, with each joined to the one before it wherever the two act as one.
std::vector<StridedAxis> joined_axes(const PlanNode& plan, const Level& leaf) {
  const std::vector<int64_t> shape = plan.integers("shape");
  const std::vector<int64_t> strides = plan.integers("strides");
  if (shape.size() != strides.size() || shape.size() > kMostLevels) throw_bad_plan("strides");
  std::vector<StridedAxis> axes;
  uint64_t entries = 1;
  auto lowest = checked_product<int64_t>(static_cast<int64_t>(leaf.start), 1);
  int64_t highest = lowest;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] < 1) throw_bad_plan("shape");
    if (shape[axis] == 1) continue;
    const StridedAxis own{static_cast<uint64_t>(shape[axis]), strides[axis]};
    entries = checked_product(entries, own.size);
    (own.stride < 0 ? lowest : highest) += checked_product(own.stride, shape[axis] - 1);
    if (!axes.empty() && axes.back().stride == checked_product(own.stride, shape[axis]))
      axes.back() = {axes.back().size * own.size, own.stride};
    else
      axes.push_back(own);
  }
  if (entries != leaf.length || lowest < 0 || leaf.width > leaf.data.size() ||
      std::cmp_greater(highest, leaf.data.size() - leaf.width))
    throw_bad_plan("shape");
  return axes;
}

Level plain_level(Table& table, const PlanNode& plan, std::span<const Bytes> buffers) {
  plan.expect_fields("length valid width dtype data more start shape strides swapped nat");
  const auto buffer = [&](std::string_view field, uint64_t least_bytes) {
    const uint64_t number = plan.count(field);
    if (number >= buffers.size() || buffers[number].size() < least_bytes) throw_bad_plan(field);
    return buffers[number];
  };
  const auto* named = std::ranges::find(kPlainKinds, plan.text("kind"),
                                        [](const auto& pair) { return pair.first; });
  if (named == kPlainKinds.end()) throw_unknown_kind(plan);
  Level level{
      .kind = named->second, .swapped = plan.flag("swapped"), .length = plan.count("length")};
  if (plan.has("valid")) level.valid = buffer("valid", ceil_div(level.length, 8)).data();
  if (level.kind == Level::Kind::kList || level.kind == Level::Kind::kStrings) {
    level.dtype = DType::kInt64;
    level.data = buffer("data", checked_product(level.length + 1, sizeof(int64_t)));
    if (level.is_leaf()) level.more = buffer("more", 0);
    return level;
  }
  if (level.kind == Level::Kind::kNumbers) {
    level.dtype = dtype_named(plan.text("dtype"));
    level.has_nat = plan.flag("nat") && level.dtype == DType::kInt64;
    if (level.dtype >= DType::kBytes) throw_bad_plan("dtype");
  }
  level.width = level.kind == Level::Kind::kNumbers ? size_of(level.dtype) : plan.count("width");
  checked_product(level.length, level.width);
  if (!level.is_leaf() || level.length == 0) return level;

  level.data = buffer("data", 0);
  level.start = plan.count("start");
  std::vector<StridedAxis> axes = joined_axes(plan, level);
  if (axes.empty() || (axes.size() == 1 && std::cmp_equal(axes[0].stride, level.width)))
    level.data = level.data.subspan(std::exchange(level.start, 0));
  else
    level.axes = table.keep(std::make_shared<std::vector<StridedAxis>>(std::move(axes)));
  return level;
}

}  // namespace

void add_plain_column(Table& table, const PlanNode& plan, std::span<const Bytes> buffers) {
  plan.expect_fields("name levels problem");
  StoredColumn column{std::string(plan.text("name"))};
  if (plan.has("problem")) {
    column.problem = plan.text("problem");
    if (column.problem.empty()) throw_bad_plan("problem");
    table.add(std::move(column));
    return;
  }
  for (const PlanNode& node : plan.nodes("levels")) {
    if (!column.levels.empty() && column.levels.back().is_leaf()) throw_bad_plan("levels");
    const Level& level = column.levels.emplace_back(plain_level(table, node, buffers));
    if (level.kind == Level::Kind::kFixedList)
      column.shape.push_back(static_cast<int64_t>(level.width));
    if (level.kind == Level::Kind::kList) column.shape.push_back(-1);
    if (level.kind == Level::Kind::kNumbers) column.dtype = level.dtype;
  }
  column.depth = column.levels.size();
  if (column.depth == 0 || column.depth > kMostLevels || !column.levels.back().is_leaf())
    throw_bad_plan("levels");
  column.starts =
      std::make_shared<StoredColumn::Starts>(StoredColumn::Starts{0, column.levels[0].length});
  table.add(std::move(column));
}

}  // namespace fastread
