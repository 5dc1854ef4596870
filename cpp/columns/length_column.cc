// Length: how many values a record has under a key, or how many steps if the key is a sequence's.
#include "columns/tensor_reader.h"

namespace fastread {
namespace {

class LengthColumn final : public Column {
 public:
  LengthColumn(const PlanNode& plan, WantedKeys& keys)
      : key_(plan.text("key")),
        slot_(keys.slot(key_)),
        sequence_slot_(keys.sequence_slot(key_)),
        sequence_(plan.optional_flag("sequence")),
        required_(plan.flag("required")) {
    if (required_)
      keys.require({{key_, sequence_.value_or(false)}, {key_, sequence_.value_or(true)}});
    if (!plan.has("elements")) return;
    const PlanNode elements = plan.node("elements");
    if (elements.text("kind") == "tensor") {
      tensor_.emplace(elements, keys);
    } else {
      elements_.emplace(elements);
    }
  }

  size_t row_bytes() const override { return sizeof(int64_t); }

  void begin(std::span<Tensor> out, size_t rows, const Tile& /*first_row*/,
             ColumnContext& context) const override {
    out[0] = Tensor::dense(DType::kInt64, {rows}, context.memory);
  }

  void add(std::span<const Tensor> out, const Tile& tile, Staging& /*staging*/,
           ColumnContext& context) const override {
    for (size_t row = 0; row < tile.size(); ++row) {
      const Value value = sequence_ == true ? Value() : tile.value(row, slot_);
      if (!value.present())
        expect_no_nulls(sequence_ == true ? tile.sequence(row, sequence_slot_) : value, key_,
                        required_);
      size_t length = tensor_ ? tensor_->count(tile, row, context) : items_in(value);
      if (sequence_.value_or(!value.present()))
        tile.sequence(row, sequence_slot_).for_each_step([&](Value) { ++length; });
      out[0].data<int64_t>()[tile.out_row + row] = static_cast<int64_t>(length);
    }
  }

 private:
  // Text counts as its numbers if it is numbers, and otherwise as one string.
  size_t items_in(Value value) const {
    if (elements_) return elements_->count(value);
    if (value.form() != Value::Form::kText) return count_values(value);
    try {
      return count_values(read_as(value, ValueKind::kFloat, key_));
    } catch (const Fault&) {
      return 1;
    }
  }

  std::string key_;
  size_t slot_;
  size_t sequence_slot_;
  std::optional<bool> sequence_;  // If given, only steps count, or only plain values.
  bool required_;
  std::optional<Decoder> elements_;  // Of a feature such as Raw, whose elements are to be counted.
  std::optional<TensorReader> tensor_;  // In place of `elements_`, for a Tensor.
};

const ColumnKind kLengthColumn("length",
                               {construct_column<LengthColumn>, "key required sequence elements"});

}  // namespace
}  // namespace fastread
