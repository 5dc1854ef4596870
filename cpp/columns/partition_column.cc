// The row splits of a tf.io.RaggedFeature whose partitions are stored in other features. The
// values themselves come from a ragged column.
#include <algorithm>
#include <array>
#include <numeric>

#include "columns/column.h"
#include "columns/plan_choice.h"

namespace fastread {
namespace {

enum class Scheme : uint8_t { kUniform, kLengths, kSplits, kStarts, kLimits, kRowIds };
constexpr auto kSchemeNames = std::to_array<std::string_view>(
    {"UniformRowLength", "RowLengths", "RowSplits", "RowStarts", "RowLimits", "ValueRowIds"});

// More rows than a record could reasonably mean by one number.
constexpr int64_t kMostRowIds = int64_t{1} << 28;

// Each of these three turns a partition's numbers into the end of each row. They return false for
// numbers that are no such partition.
bool limits_from_lengths(std::vector<int64_t>& numbers, int64_t items) {
  if (std::ranges::any_of(numbers, [&](int64_t n) { return n < 0 || n > items; })) return false;
  std::partial_sum(numbers.begin(), numbers.end(), numbers.begin());
  return true;
}

bool limits_from_splits(std::vector<int64_t>& numbers) {
  if (numbers.empty()) return true;
  if (numbers[0] != 0) return false;
  numbers.erase(numbers.begin());
  return true;
}

bool limits_from_row_ids(std::vector<int64_t>& numbers, int64_t items) {
  if (std::ssize(numbers) != items || !std::ranges::is_sorted(numbers)) return false;
  if (items == 0) return true;
  if (numbers.front() < 0 || numbers.back() >= kMostRowIds) return false;
  for (int64_t row = 0, end = 0; end < items; ++row) {
    while (end < items && numbers[static_cast<size_t>(end)] == row) ++end;
    numbers.push_back(end);
  }
  numbers.erase(numbers.begin(), numbers.begin() + items);
  return true;
}

struct Partition {
  Partition(const PlanNode& plan, WantedKeys& keys) {
    plan.expect_fields("scheme key length");
    scheme = choice_of<Scheme>(plan, "scheme", kSchemeNames);
    key = plan.text("key");
    slot = keys.slot(key);
    if (scheme == Scheme::kUniform) length = static_cast<int64_t>(plan.count("length", 1));
  }

  // Sets `limits` to where each row of `items` items ends.
  bool read(Value value, int64_t items, std::vector<int64_t>& limits) const {
    limits.clear();
    if (scheme == Scheme::kUniform) {
      for (int64_t end = length; end <= items; end += length) limits.push_back(end);
    } else {
      if (value.kind() != ValueKind::kInt64 && value.kind() != ValueKind::kNone) return false;
      limits.resize(count_values(value));
      read_values(value, std::span(limits));
    }
    if (scheme == Scheme::kStarts && !limits.empty()) limits.push_back(items);
    const bool sound = scheme == Scheme::kLengths  ? limits_from_lengths(limits, items)
                       : scheme == Scheme::kRowIds ? limits_from_row_ids(limits, items)
                       : scheme == Scheme::kSplits || scheme == Scheme::kStarts
                           ? limits_from_splits(limits)
                           : true;
    if (limits.empty()) return sound && items == 0;
    return sound && limits.front() >= 0 && std::ranges::is_sorted(limits) && limits.back() == items;
  }

  Scheme scheme;
  std::string key;
  size_t slot;
  int64_t length = 0;
};

// Its outputs are the splits of each partition, innermost first, then those of the batch's rows.
class PartitionColumn final : public Column {
 public:
  PartitionColumn(const PlanNode& plan, WantedKeys& keys)
      : slot_(keys.slot(plan.text("key"))), item_size_(plan.count("item_size", 1)) {
    for (const PlanNode& partition : plan.nodes("partitions"))
      partitions_.emplace_back(partition, keys);
  }

  size_t outputs() const override { return partitions_.size() + 1; }
  size_t ragged_levels() const override { return outputs(); }

  void begin(std::span<Tensor> /*out*/, size_t /*rows*/, const Tile& /*first_row*/,
             ColumnContext& /*context*/) const override {}

  void add(std::span<const Tensor> /*out*/, const Tile& tile, Staging& staging,
           ColumnContext& context) const override {
    for (size_t row = 0; row < tile.size(); ++row) {
      auto items = static_cast<int64_t>(count_values(tile.value(row, slot_)) / item_size_);
      auto lengths = staging.lengths.begin();
      for (const Partition& partition : partitions_) {
        const Value numbers =
            read_as(tile.value(row, partition.slot), ValueKind::kInt64, partition.key);
        if (!partition.read(numbers, items, context.scratch)) {
          throw Fault(concat("does not divide ", items, " items as ",
                             kSchemeNames[static_cast<size_t>(partition.scheme)],
                             "; check the RaggedFeature's partitions"),
                      partition.key);
        }
        std::adjacent_difference(context.scratch.begin(), context.scratch.end(),
                                 std::back_inserter(*lengths++));
        items = std::ssize(context.scratch);
      }
      lengths->push_back(items);
    }
  }

  void finish(std::span<Tensor> out, std::span<Staging* const> parts,
              ColumnMemory& memory) const override {
    for (size_t level = 0; level < out.size(); ++level)
      out[level] = row_splits(parts, level, memory);
  }

 private:
  size_t slot_;
  size_t item_size_;
  std::vector<Partition> partitions_;
};

const ColumnKind kPartitionColumn("partition",
                                  {construct_column<PartitionColumn>, "key item_size partitions"});

}  // namespace
}  // namespace fastread
