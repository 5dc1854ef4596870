// Tensor: every dimension up to the last unknown one is a ragged level, as in tf.data's
// ragged_batch. With no unknown dimension the batch is dense.
//
// The splits of an empty tensor cannot tell (0, 5) from (0, 0). So if a row is one tensor with
// several ragged levels, the output after the values has the running sums of those dimensions.
#include <algorithm>
#include <utility>

#include "columns/cell_shape.h"
#include "columns/tensor_reader.h"

namespace fastread {
namespace {

// A shape such as (2^40, 0) has rows that no data backs, and each row takes memory.
constexpr double kMostEmptyRows = 1 << 16;

class TensorColumn final : public Column {
 public:
  TensorColumn(const PlanNode& plan, WantedKeys& keys)
      : reader_(plan, keys), cell_(reader_.shape()) {
    if (plan.flag("required")) keys.require({{reader_.key(), false}});
    if (const auto steps = reader_.steps()) cell_.insert(cell_.begin(), *steps);
    for (size_t axis = 0; axis < cell_.size(); ++axis) {
      if (cell_[axis] == TensorReader::kUnknown) levels_ = axis + 1;
    }
    cell_.erase(cell_.begin(), cell_.begin() + static_cast<ptrdiff_t>(levels_));
    gives_dims_ = levels_ > 1 && !reader_.steps();
    cell_bytes_ = element_count(cell_) * size_of(reader_.dtype());
  }

  size_t outputs() const override { return 1 + ragged_levels(); }
  size_t ragged_levels() const override { return levels_ + (gives_dims_ ? 1 : 0); }
  size_t row_bytes() const override { return levels_ == 0 ? cell_bytes_ : 0; }

  // Until finish(), ragged values have the shape of one cell.
  void begin(std::span<Tensor> out, size_t rows, const Tile& /*first_row*/,
             ColumnContext& context) const override {
    out[0] = {reader_.dtype(), cell_};
    if (levels_ != 0) return;
    out[0].shape.insert(out[0].shape.begin(), static_cast<int64_t>(rows));
    out[0].allocate(context.memory);
  }

  void add(std::span<const Tensor> out, const Tile& tile, Staging& staging,
           ColumnContext& context) const override {
    uint8_t* next = levels_ == 0 ? out[0].data<uint8_t>() + tile.out_row * cell_bytes_ : nullptr;
    const TensorReader::Place place = [&](std::span<const int64_t> dims) {
      const size_t elements = element_count(dims);
      const size_t bytes = elements * size_of(reader_.dtype());
      if (levels_ == 0) return std::exchange(next, next + bytes);
      add_lengths(dims, elements, staging, context.memory);
      return staging.values.extend(bytes, context.memory);
    };
    for (size_t row = 0; row < tile.size(); ++row) {
      const size_t steps = reader_.read(tile, row, context, place);
      if (levels_ != 0 && reader_.steps())
        staging.lengths[levels_ - 1].push_back(static_cast<int64_t>(steps));
    }
  }

  void finish(std::span<Tensor> out, std::span<Staging* const> parts,
              ColumnMemory& memory) const override {
    if (levels_ != 0) join_ragged(out.first(1 + levels_), parts, memory);
    if (!gives_dims_) return;
    out.back() = row_splits(parts, levels_, memory);
    std::rotate(out.begin() + 1, out.end() - 1, out.end());
  }

 private:
  // Notes the lengths of one tensor's rows, at each ragged level within it.
  void add_lengths(std::span<const int64_t> dims, size_t elements, Staging& staging,
                   ColumnMemory& memory) const {
    const size_t own_levels = levels_ - (reader_.steps() ? 1 : 0);
    double rows = 1;
    for (size_t axis = 0; axis < own_levels; ++axis) {
      if (elements == 0 && rows > kMostEmptyRows) {
        throw Fault(concat("has the shape ", shape_text(dims), ", which is over ",
                           static_cast<int64_t>(kMostEmptyRows), " empty rows; remove the record"),
                    reader_.key());
      }
      memory.count(rows * sizeof(int64_t));
      std::vector<int64_t>& lengths = staging.lengths[own_levels - 1 - axis];
      lengths.insert(lengths.end(), static_cast<size_t>(rows), dims[axis]);
      if (gives_dims_) staging.lengths[levels_].push_back(dims[axis]);
      rows *= static_cast<double>(dims[axis]);
    }
  }

  TensorReader reader_;
  std::vector<int64_t> cell_;  // The dimensions after the last ragged one.
  size_t levels_ = 0;
  bool gives_dims_;
  size_t cell_bytes_;
};

const ColumnKind kTensorColumn(
    "tensor", {construct_column<TensorColumn>,
               "key encoding stored dtype shape steps shape_key list max_bytes required"});

}  // namespace
}  // namespace fastread
