// Features of one shape, written straight into the batch.
#include "columns/cell_shape.h"
#include "columns/cell_writer.h"
#include "columns/scalars.h"
#include "columns/value_column.h"

namespace fastread {
namespace {

static_assert(Tile::kMostRows <= 32, "add_scalars() has a bit for each row");

class DenseColumn final : public Column {
 public:
  DenseColumn(const PlanNode& plan, WantedKeys& keys)
      : writer_(plan),
        shape_(plan, keys),
        slot_(keys.slot(writer_.decoder().key())),
        elements_(element_count(shape_.dims({}))) {}

  size_t row_bytes() const override { return elements_ * writer_.decoder().element_size(); }
  bool needs_first_row() const override { return shape_.has_names(); }

  void begin(std::span<Tensor> out, size_t rows, const Tile& first_row,
             ColumnContext& context) const override {
    std::vector<int64_t> dims = shape_.dims(first_row);
    if (shape_.has_names() && first_row.size() != 0) expect_backed(first_row.value(0, slot_), dims);
    dims.insert(dims.begin(), static_cast<int64_t>(rows));
    out[0] = {writer_.decoder().dtype(), std::move(dims)};
    out[0].allocate(context.memory);
  }

  void add(std::span<const Tensor> out, const Tile& tile, Staging& /*staging*/,
           ColumnContext& context) const override {
    if (elements_ == 1 && writer_.decoder().plain() && !tile.value(0, slot_).is_typed()) {
      return writer_.decoder().kind() == ValueKind::kInt64
                 ? add_scalars<int64_t>(out[0], tile, context)
                 : add_scalars<float>(out[0], tile, context);
    }
    const Cell cell = cell_of(out[0]);
    shape_.expect(tile, cell.dims, context);
    const size_t bytes = cell.elements * writer_.decoder().element_size();
    writer_.write_rows(tile, slot_, cell, out[0].data<uint8_t>() + tile.out_row * bytes, bytes,
                       context, wants_streaming(out[0], bytes));
  }

 private:
  static Cell cell_of(const Tensor& tensor) { return Cell(std::span(tensor.shape).subspan(1)); }

  // A record can claim any shape, so it must hold that many values before memory is taken for them.
  void expect_backed(Value value, std::span<const int64_t> dims) const {
    double claimed = 1;
    for (const int64_t dim : dims) claimed *= static_cast<double>(dim);
    const size_t count = writer_.decoder().count(value);
    if (claimed != static_cast<double>(count)) writer_.refuse(value, count, dims);
  }

  template <typename T>
  void add_scalars(const Tensor& out, const Tile& tile, ColumnContext& context) const {
    const std::span values(out.data<T>() + tile.out_row, tile.size());
    // With many columns, the CPU's own prefetcher cannot follow the writes to each.
    for (size_t ahead = 0; ahead < values.size(); ahead += kCacheLine / sizeof(T))
      __builtin_prefetch(values.data() + values.size() + ahead, 1);
    // In locals, or each store would make the compiler load them again.
    const Value* value = tile.values + slot_;
    const size_t stride = tile.value_stride;
    uint32_t slow_rows = 0;
    for (size_t row = 0; row < values.size(); ++row, value += stride) {
      if (!read_scalar(*value, values[row])) [[unlikely]]
        slow_rows |= 1U << row;
    }
    if constexpr (std::is_integral_v<T>) {  // A loop of its own becomes vector code.
      for (T& number : values)
        number = static_cast<T>(squeeze_varint(static_cast<uint64_t>(number)));
    }
    for (; slow_rows != 0; slow_rows &= slow_rows - 1) {
      const auto row = static_cast<size_t>(std::countr_zero(slow_rows));
      writer_.write(tile.value(row, slot_), cell_of(out), reinterpret_cast<uint8_t*>(&values[row]),
                    context);
    }
  }

  CellWriter writer_;
  CellShape shape_;
  size_t slot_;
  size_t elements_;  // In a cell; 0 if its shape is named.
};

}  // namespace

std::unique_ptr<Column> dense_column(const PlanNode& plan, WantedKeys& keys) {
  return std::make_unique<DenseColumn>(plan, keys);
}

}  // namespace fastread
