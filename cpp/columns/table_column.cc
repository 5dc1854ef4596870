// Values that the user gave, such as labels, with one entry for each row of a store.
#include <algorithm>

#include "columns/column.h"
#include "plan/plan_values.h"

namespace fastread {
namespace {

class TableColumn final : public Column {
 public:
  TableColumn(const PlanNode& plan, WantedKeys& /*keys*/)
      : dtype_(dtype_named(plan.text("dtype"))),
        shape_(plan.integers("shape")),
        table_(own_or_shared_values(plan, dtype_)),
        numbers_(plan.packed<uint64_t>("numbers")),
        row_bytes_(element_count(shape_) * size_of(dtype_)) {}

  size_t row_bytes() const override { return row_bytes_; }
  bool needs_row_numbers() const override { return true; }

  void begin(std::span<Tensor> out, size_t rows, const Tile& /*first_row*/,
             ColumnContext& context) const override {
    out[0] = {dtype_, shape_};
    out[0].shape.insert(out[0].shape.begin(), static_cast<int64_t>(rows));
    out[0].allocate(context.memory);
  }

  void add(std::span<const Tensor> out, const Tile& tile, Staging& /*staging*/,
           ColumnContext& /*context*/) const override {
    for (size_t row = 0; row < tile.size(); ++row) {
      const size_t at = entry_of(tile.store(row).row_number(tile.records[row])) * row_bytes_;
      if (at + row_bytes_ > table_->bytes().size()) throw_bad_plan("values");
      copy_bytes(table_->bytes().subspan(at, row_bytes_),
                 out[0].data<uint8_t>() + (tile.out_row + row) * row_bytes_);
    }
  }

 private:
  uint64_t entry_of(uint64_t row) const {
    if (numbers_.empty()) return row;
    const auto found = std::ranges::lower_bound(numbers_, row);
    if (found == numbers_.end() || *found != row) throw_bad_plan("numbers");
    return static_cast<uint64_t>(found - numbers_.begin());
  }

  DType dtype_;
  std::vector<int64_t> shape_;
  std::shared_ptr<const PlanValues> table_;
  std::vector<uint64_t> numbers_;  // The rows that the table has, rising. If empty, it has all.
  size_t row_bytes_;
};

const ColumnKind kTableColumn("table",
                              {construct_column<TableColumn>, "dtype shape values shared numbers"});

}  // namespace
}  // namespace fastread
