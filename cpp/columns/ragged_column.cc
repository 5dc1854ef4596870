// Features whose size is known only once the whole batch has been read: those of varying length,
// and sequences. Each part decodes into memory of its own, and the parts are then joined.
#include <algorithm>

#include "columns/cell_shape.h"
#include "columns/cell_writer.h"
#include "columns/value_column.h"

namespace fastread {
namespace {

// The outputs are the values; then the splits of the varying dimension, unless it is padded; then
// the splits of the steps, for a sequence; then those of any lists that a table has around it.
class RaggedColumn final : public Column {
 public:
  RaggedColumn(const PlanNode& plan, WantedKeys& keys)
      : writer_(plan),
        shape_(plan, keys),
        sequence_(plan.flag("sequence")),
        nesting_(sequence_ ? plan.optional_count("nesting").value_or(0) : 0),
        padded_(shape_.varies() && writer_.pad().given()),
        pad_multiple_(plan.optional_count("pad_multiple", 1).value_or(1)),
        slot_(sequence_ ? keys.sequence_slot(writer_.decoder().key())
                        : keys.slot(writer_.decoder().key())) {
    if (nesting_ > kMostNesting) throw_bad_plan("nesting");
  }

  size_t outputs() const override { return ragged_levels() + (padded_ ? 0 : 1); }
  size_t ragged_levels() const override {
    return (shape_.varies() && sequence_ ? 2 : 1) + nesting_;
  }
  bool needs_first_row() const override { return shape_.has_names(); }
  std::string_view memory_cure() const override {
    return padded_ ? "do not pad all rows to the longest: leave out pad=, or give a fixed shape "
                     "with truncate=True"
                   : "";
  }

  // Until finish(), the values' shape is that of one cell.
  void begin(std::span<Tensor> out, size_t /*rows*/, const Tile& first_row,
             ColumnContext& /*context*/) const override {
    out[0] = {writer_.decoder().dtype(), shape_.dims(first_row)};
  }

  void add(std::span<const Tensor> out, const Tile& tile, Staging& staging,
           ColumnContext& context) const override {
    const Cell cell(out[0].shape);
    shape_.expect(tile, cell.dims, context);
    const bool plain_integers = shape_.varies() && cell.elements == 1 &&
                                writer_.decoder().plain() &&
                                writer_.decoder().kind() == ValueKind::kInt64;
    for (size_t row = 0; row < tile.size(); ++row) {
      if (sequence_)
        add_steps(tile.sequence(row, slot_), nesting_, cell, staging, context);
      else if (!plain_integers || !add_short_list(tile.value(row, slot_), staging, context))
        add_item(tile.value(row, slot_), cell, staging, context);
    }
  }

  void finish(std::span<Tensor> out, std::span<Staging* const> parts,
              ColumnMemory& memory) const override {
    size_t output = 1;
    for (size_t level = padded_ ? 1 : 0; level < ragged_levels(); ++level) {
      out[output++] = row_splits(parts, level, memory);
    }
    if (padded_) return join_padded(out[0], parts, memory);
    out[0].shape.insert(out[0].shape.begin(), out[1].data<int64_t>()[out[1].shape[0] - 1]);
    if (parts.size() == 1) out[0].buffer = parts[0]->values.release();
    if (!out[0].buffer) join_values(out[0], parts, memory);
  }

 private:
  static constexpr size_t kMostNesting = 64;
  static constexpr size_t kLongestShortList = 512;  // In bytes.

  // Decodes a short run of varints without counting them first, into room for one in each byte.
  // For any other value it returns false, and adds nothing.
  bool add_short_list(Value value, Staging& staging, ColumnContext& context) const {
    Bytes run = value.bytes();
    if (!value.is_run_of(ValueKind::kInt64) || run.size() > kLongestShortList) return false;
    const size_t before = staging.values.bytes().size();
    uint8_t* at = staging.values.extend(run.size() * sizeof(int64_t), context.memory);
    const std::span room(reinterpret_cast<int64_t*>(at), run.size());
    const size_t count = kernels_.decode_varints(run, room);
    staging.values.cut_to(before + (run.empty() ? count * sizeof(int64_t) : 0));
    if (run.empty()) staging.lengths[0].push_back(static_cast<int64_t>(count));
    return run.empty();
  }

  // NOLINTNEXTLINE(misc-no-recursion): kMostNesting bounds it.
  void add_steps(Value sequence, size_t nesting, const Cell& cell, Staging& staging,
                 ColumnContext& context) const {
    writer_.decoder().typed().expect_sequence(sequence);
    size_t steps = 0;
    if (nesting == 0) {
      sequence.for_each_step([&](Value step) {
        add_item(step, cell, staging, context);
        ++steps;
      });
    } else if (const StepList* lists = sequence.step_list()) {
      for (; steps < lists->size(); ++steps)
        add_steps(lists->sequence(steps), nesting - 1, cell, staging, context);
    }
    staging.lengths[(shape_.varies() ? 1 : 0) + nesting].push_back(static_cast<int64_t>(steps));
  }

  void add_item(Value value, const Cell& cell, Staging& staging, ColumnContext& context) const {
    const Decoder& decoder = writer_.decoder();
    if (!shape_.varies()) {
      if (shape_.has_names() && decoder.count(value) != cell.elements) {
        writer_.refuse(value, decoder.count(value), cell.dims);
      }
      uint8_t* at = staging.values.extend(cell.elements * decoder.element_size(), context.memory);
      return writer_.write(value, cell, at, context);
    }
    const size_t count = decoder.count(value);
    staging.lengths[0].push_back(static_cast<int64_t>(writer_.whole_rows(count, cell)));
    uint8_t* at = staging.values.extend(count * decoder.element_size(), context.memory);
    // Only a mapped file that is being overwritten could give two answers.
    if (decoder.decode(value, at, count, context) != count) throw_malformed();
  }

  void join_padded(Tensor& values, std::span<Staging* const> parts, ColumnMemory& memory) const {
    const size_t cell_bytes = values.elements() * size_of(values.dtype);
    int64_t items = 0;
    int64_t longest = 0;
    for (const Staging* part : parts) {
      items += std::ssize(part->lengths[0]);
      for (const int64_t length : part->lengths[0]) longest = std::max(longest, length);
    }
    longest = static_cast<int64_t>(ceil_div(static_cast<uint64_t>(longest), pad_multiple_) *
                                   pad_multiple_);
    values.shape.insert(values.shape.begin(), {items, longest});
    values.allocate(memory);
    const size_t item_bytes = static_cast<size_t>(longest) * cell_bytes;
    auto* at = values.data<uint8_t>();
    for (const Staging* part : parts) {
      Bytes rest = part->values.bytes();
      for (const int64_t length : part->lengths[0]) {
        const size_t bytes = static_cast<size_t>(length) * cell_bytes;
        writer_.write_padded(rest.first(bytes), {at, item_bytes});
        rest = rest.subspan(bytes);
        at += item_bytes;
      }
    }
  }

  const Kernels& kernels_ = kernels();
  CellWriter writer_;
  CellShape shape_;
  bool sequence_;
  size_t nesting_;  // How many lists lie around the sequence.
  bool padded_;
  uint64_t pad_multiple_;
  size_t slot_;
};

}  // namespace

std::unique_ptr<Column> ragged_column(const PlanNode& plan, WantedKeys& keys) {
  return std::make_unique<RaggedColumn>(plan, keys);
}

}  // namespace fastread
