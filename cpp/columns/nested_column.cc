#include "columns/nested_column.h"

#include <algorithm>
#include <array>
#include <utility>

namespace fastread {
namespace {

class NestedColumn final : public Column {
 public:
  NestedColumn(std::unique_ptr<Column> flat, const PlanNode& plan, WantedKeys& keys)
      : flat_(std::move(flat)), flat_levels_(flat_->ragged_levels()) {
    // Each of these adds one length for each row, to the last of its own levels.
    constexpr std::array<std::string_view, 5> kFlatKinds{"int64", "float", "bytes", "tensor",
                                                         "image"};
    const std::string_view kind = plan.text("kind");
    if (std::ranges::count(kFlatKinds, kind) == 0 || (kind != "image" && plan.flag("sequence")) ||
        flat_levels_ == 0 || flat_->outputs() != flat_levels_ + 1)
      throw_bad_plan("row_lengths");
    for (const std::string_view key : plan.texts("row_lengths"))
      levels_.push_back({std::string(key), keys.slot(key)});
  }

  size_t outputs() const override { return 1 + ragged_levels(); }
  size_t ragged_levels() const override { return flat_levels_ + levels_.size(); }
  bool needs_first_row() const override { return flat_->needs_first_row(); }
  std::string_view memory_cure() const override { return flat_->memory_cure(); }

  void begin(std::span<Tensor> out, size_t rows, const Tile& first_row,
             ColumnContext& context) const override {
    flat_->begin(out.first(1 + flat_levels_), rows, first_row, context);
  }

  void add(std::span<const Tensor> out, const Tile& tile, Staging& staging,
           ColumnContext& context) const override {
    for (size_t row = 0; row < tile.size(); ++row) {
      flat_->add(out.first(1 + flat_levels_), tile.slice(row, 1), staging, context);
      auto lengths = staging.lengths.begin() + static_cast<ptrdiff_t>(flat_levels_) - 1;
      int64_t items = lengths->back();
      lengths->pop_back();
      for (const Level& level : levels_) items = divide(items, tile, row, level, *lengths++);
      lengths->push_back(items);
    }
  }

  void finish(std::span<Tensor> out, std::span<Staging* const> parts,
              ColumnMemory& memory) const override {
    for (size_t level = flat_levels_; level < ragged_levels(); ++level)
      out[1 + level] = row_splits(parts, level, memory);
    flat_->finish(out.first(1 + flat_levels_), parts, memory);
  }

 private:
  struct Level {
    std::string key;
    size_t slot;
  };

  // Appends the lengths of the lists that `items` items make, and returns the number of lists.
  static int64_t divide(int64_t items, const Tile& tile, size_t row, const Level& level,
                        std::vector<int64_t>& lengths) {
    const Value value = read_as(tile.value(row, level.slot), ValueKind::kInt64, level.key);
    bool sound = value.kind() == ValueKind::kInt64 || value.kind() == ValueKind::kNone;
    const size_t count = sound ? count_values(value) : 0;
    lengths.resize(lengths.size() + count);
    const std::span added = std::span(lengths).last(count);
    if (sound) read_values(value, added);
    int64_t left = items;
    for (const int64_t length : added) {
      sound = sound && length >= 0 && length <= left;
      if (sound) left -= length;
    }
    if (!sound || left != 0) {
      throw Fault(concat("does not hold lengths that add up to ", items,
                         "; check how deep the Sequences are nested"),
                  level.key);
    }
    return std::ssize(added);
  }

  std::unique_ptr<Column> flat_;
  size_t flat_levels_;
  std::vector<Level> levels_;
};

}  // namespace

std::unique_ptr<Column> nested_column(std::unique_ptr<Column> flat, const PlanNode& plan,
                                      WantedKeys& keys) {
  return std::make_unique<NestedColumn>(std::move(flat), plan, keys);
}

}  // namespace fastread
