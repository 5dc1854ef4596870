// Turns the labels of another column into one-hot float32 targets, with label smoothing. A label
// outside the classes is a bad row.
#include <algorithm>
#include <cmath>

#include "columns/column.h"

namespace fastread {
namespace {

constexpr uint64_t kMostClasses = uint64_t{1} << 24;

// A wrapper inside a wrapper could nest without end.
bool is_wrapper(const PlanNode& column) { return column.has("column"); }

// Whether the column writes one number of this type for each row, going by an empty batch.
bool gives_scalars(const Column& column, DType dtype) {
  if (column.outputs() != 1 || column.ragged_levels() != 0 || column.follows_image()) return false;
  const auto pool = std::make_shared<BufferPool>();
  const ColumnLabel label;
  BatchMemory memory;
  memory.begin({&label, 1}, 0);
  StringArena strings;
  ColumnContext context{{*pool, memory}, strings};
  Tensor output;
  column.begin({&output, 1}, 0, {}, context);
  return output.dtype == dtype && output.shape.size() == 1;
}

class TargetsColumn final : public Column {
 public:
  TargetsColumn(const PlanNode& plan, WantedKeys& keys)
      : key_(plan.text("key")),
        label_type_(dtype_named(plan.text("dtype"))),
        classes_(plan.count("classes", 1)) {
    const PlanNode labels = plan.node("column");
    const double smoothing = plan.real("smoothing");
    if (is_wrapper(labels) || std::ranges::any_of(labels.nodes("columns"), is_wrapper))
      throw_bad_plan("column");
    if (!is_integer(label_type_)) throw_bad_plan("dtype");
    if (classes_ > kMostClasses) throw_bad_plan("classes");
    if (std::isnan(smoothing) || smoothing < 0 || smoothing > 1) throw_bad_plan("smoothing");
    labels_ = make_column(labels, keys);
    if (!gives_scalars(*labels_, label_type_)) throw_bad_plan("column");
    from_table_ = labels.text("kind") == "table";
    off_ = static_cast<float>(smoothing / static_cast<double>(classes_));
    on_ = static_cast<float>(1 - smoothing + smoothing / static_cast<double>(classes_));
  }

  size_t row_bytes() const override { return classes_ * sizeof(float); }
  bool needs_row_numbers() const override { return labels_->needs_row_numbers(); }
  std::string_view memory_cure() const override { return "give Mixup fewer classes"; }

  void begin(std::span<Tensor> out, size_t rows, const Tile& /*first_row*/,
             ColumnContext& context) const override {
    out[0] = Tensor::dense(DType::kFloat32, {rows, classes_}, context.memory);
  }

  void add(std::span<const Tensor> out, const Tile& tile, Staging& staging,
           ColumnContext& context) const override {
    Tensor& labels = context.tile_scalars;
    if (!labels.buffer) labels.buffer = context.memory.reserve(Tile::kMostRows * sizeof(int64_t));
    labels.dtype = label_type_;
    labels.shape.assign(1, Tile::kMostRows);
    Tile from_start = tile;
    from_start.out_row = 0;
    labels_->add({&labels, 1}, from_start, staging, context);
    with_integer(label_type_, [&]<typename Label>(Label) {
      for (size_t row = 0; row < tile.size(); ++row) {
        const Label label = labels.data<Label>()[row];
        if (std::cmp_less(label, 0) || std::cmp_greater_equal(label, classes_))
          refuse(concat(+label), std::cmp_equal(label, classes_));
        float* targets = out[0].data<float>() + (tile.out_row + row) * classes_;
        std::fill_n(targets, classes_, off_);
        targets[label] = on_;
      }
    });
  }

 private:
  [[noreturn]] void refuse(const std::string& label, bool just_past_the_last) const {
    const std::string_view cure = !just_past_the_last ? "check the label, and Mixup's classes"
                                  : from_table_       ? "if labels count from 1, subtract 1"
                                                      : "if labels count from 1, pass offset=-1";
    throw Fault(concat("has the label ", label, ", but Mixup's classes run from 0 to ",
                       classes_ - 1, "; ", cure),
                key_);
  }

  std::string key_;  // For messages.
  DType label_type_;
  size_t classes_;
  std::unique_ptr<Column> labels_;
  bool from_table_;
  float off_;
  float on_;
};

const ColumnKind kTargetsColumn("targets", {construct_column<TargetsColumn>,
                                            "column key dtype classes smoothing"});

}  // namespace
}  // namespace fastread
