// Several features of one shape and dtype, written side by side into one array. As the steps of a
// sequence, the members must have equally many.
#include <algorithm>

#include "columns/cell_writer.h"
#include "columns/value_column.h"

namespace fastread {
namespace {

// The outputs are the values, and for a sequence the splits of its steps.
class StackColumn final : public Column {
 public:
  StackColumn(const PlanNode& plan, WantedKeys& keys)
      : shape_(plan.integers("shape")), sequence_(plan.flag("sequence")) {
    for (const PlanNode& node : plan.nodes("members")) {
      node.expect_fields(kValueColumnFields);
      const Member& member =
          *members_.emplace_back(std::make_unique<Member>(node, sequence_, keys));
      if (member.decoder().dtype() != first().decoder().dtype() || member.dims != first().dims)
        throw_bad_plan("members");
    }
    if (members_.empty() || std::ranges::any_of(shape_, is_negative)) throw_bad_plan("members");
    const size_t elements = element_count(shape_);
    if (elements % members_.size() != 0 || elements / members_.size() != first().cell.elements)
      throw_bad_plan("shape");
    member_bytes_ = first().cell.elements * first().decoder().element_size();
  }

  size_t outputs() const override { return 1 + ragged_levels(); }
  size_t ragged_levels() const override { return sequence_ ? 1 : 0; }
  size_t row_bytes() const override { return sequence_ ? 0 : stack_bytes(); }

  void begin(std::span<Tensor> out, size_t rows, const Tile& /*first_row*/,
             ColumnContext& context) const override {
    out[0] = {first().decoder().dtype(), shape_};
    if (sequence_) return;
    out[0].shape.insert(out[0].shape.begin(), static_cast<int64_t>(rows));
    out[0].allocate(context.memory);
  }

  void add(std::span<const Tensor> out, const Tile& tile, Staging& staging,
           ColumnContext& context) const override {
    if (sequence_) {
      for (size_t row = 0; row < tile.size(); ++row) add_steps(tile, row, staging, context);
      return;
    }
    uint8_t* at = out[0].data<uint8_t>() + tile.out_row * stack_bytes();
    for (const auto& member : members_) {
      member->writer.write_rows(tile, member->slot, member->cell, at, stack_bytes(), context);
      at += member_bytes_;
    }
  }

  void finish(std::span<Tensor> out, std::span<Staging* const> parts,
              ColumnMemory& memory) const override {
    if (sequence_) join_ragged(out, parts, memory);
  }

 private:
  static bool is_negative(int64_t dim) { return dim < 0; }

  struct Member {
    Member(const PlanNode& plan, bool sequence, WantedKeys& keys)
        : writer(plan),
          slot(sequence ? keys.sequence_slot(decoder().key()) : keys.slot(decoder().key())),
          dims(fixed_dims(plan)),
          cell(dims) {
      if (plan.flag("required")) keys.require({{decoder().key(), sequence}});
    }
    static std::vector<int64_t> fixed_dims(const PlanNode& plan) {
      std::vector<int64_t> dims = plan.integers("shape");
      if (std::ranges::any_of(dims, is_negative)) throw_bad_plan("shape");
      return dims;
    }
    const Decoder& decoder() const { return writer.decoder(); }

    CellWriter writer;
    size_t slot;
    std::vector<int64_t> dims;
    Cell cell;
  };

  const Member& first() const { return *members_.front(); }
  size_t stack_bytes() const { return members_.size() * member_bytes_; }

  void add_steps(const Tile& tile, size_t row, Staging& staging, ColumnContext& context) const {
    size_t steps = 0;
    tile.sequence(row, first().slot).for_each_step([&](Value) { ++steps; });
    size_t bytes = 0;
    if (__builtin_mul_overflow(steps, stack_bytes(), &bytes)) throw std::bad_alloc();
    uint8_t* const start = staging.values.extend(bytes, context.memory);
    for (size_t number = 0; number < members_.size(); ++number) {
      const Member& member = *members_[number];
      member.decoder().typed().expect_sequence(tile.sequence(row, member.slot));
      size_t step = 0;
      tile.sequence(row, member.slot).for_each_step([&](Value value) {
        if (step < steps) {
          uint8_t* at = start + step * stack_bytes() + number * member_bytes_;
          member.writer.write(value, member.cell, at, context);
        }
        ++step;
      });
      if (step == steps) continue;
      member.decoder().fail(concat("has ", step, step == 1 ? " step" : " steps", ", but ",
                                   quote(first().decoder().key()), " in the same Stack has ", steps,
                                   "; read each with a Sequence of its own"));
    }
    staging.lengths[0].push_back(static_cast<int64_t>(steps));
  }

  std::vector<int64_t> shape_;  // Of one row or step.
  bool sequence_;
  std::vector<std::unique_ptr<Member>> members_;
  size_t member_bytes_ = 0;
};

const ColumnKind kStackColumn("stack", {construct_column<StackColumn>, "members shape sequence"});

}  // namespace
}  // namespace fastread
