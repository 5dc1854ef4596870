// Columns that give one value about each row as a whole, and read no key.
#include "columns/column.h"
#include "order/draws.h"

namespace fastread {
namespace {

// For fr.Record.
std::string_view record_of(const Tile& tile, size_t row, ColumnContext& context) {
  return context.strings.keep(as_text(tile.payloads[row]), context.memory);
}

// For fr.Origin. The name lives as long as the Reader.
std::string_view origin_of(const Tile& tile, size_t row, ColumnContext& /*context*/) {
  return tile.store(row).name(tile.records[row]);
}

// For fr.Index.
int64_t index_of(const Tile& tile, size_t row, ColumnContext& /*context*/) {
  return static_cast<int64_t>(tile.store(row).row_number(tile.records[row]));
}

// For fr.Valid.
bool valid_of(const Tile& tile, size_t row, ColumnContext& /*context*/) {
  return tile.rows->is_valid(tile.first + row);
}

// The seed of the generator that a map's function is given.
uint64_t map_seed_of(const Tile& tile, size_t row, ColumnContext& /*context*/) {
  return derive(tile.draws(row), kMapDraws);
}

// The seed of the generator that a collate function is given. Every row has its batch's, so that
// skipping the first row does not change it.
uint64_t collate_seed_of(const Tile& tile, size_t /*row*/, ColumnContext& /*context*/) {
  return derive(tile.rows->draws(0), kCollateDraws);
}

// The row's file and record as text, for the errors of a map or collate function.
std::string_view place_of(const Tile& tile, size_t row, ColumnContext& context) {
  return context.strings.keep(describe(tile.place(row)), context.memory);
}

template <DType kType, auto kValueOf, bool kNeedsRowNumbers = false>
class RowColumn final : public Column {
 public:
  RowColumn(const PlanNode& /*plan*/, WantedKeys& /*keys*/) {}

  bool needs_row_numbers() const override { return kNeedsRowNumbers; }

  void begin(std::span<Tensor> out, size_t rows, const Tile& /*first_row*/,
             ColumnContext& context) const override {
    out[0] = Tensor::dense(kType, {rows}, context.memory);
  }

  void add(std::span<const Tensor> out, const Tile& tile, Staging& /*staging*/,
           ColumnContext& context) const override {
    auto* values = out[0].data<decltype(kValueOf(tile, 0, context))>() + tile.out_row;
    for (size_t row = 0; row < tile.size(); ++row) values[row] = kValueOf(tile, row, context);
  }
};

const ColumnKind kRecord("record", {construct_column<RowColumn<DType::kBytes, record_of>>, ""});
const ColumnKind kOrigin("origin", {construct_column<RowColumn<DType::kBytes, origin_of>>, ""});
const ColumnKind kIndex("index", {construct_column<RowColumn<DType::kInt64, index_of, true>>, ""});
const ColumnKind kValid("valid", {construct_column<RowColumn<DType::kBool, valid_of>>, ""});
const ColumnKind kPlace("place", {construct_column<RowColumn<DType::kBytes, place_of>>, ""});
const ColumnKind kMapSeed("map_seed",
                          {construct_column<RowColumn<DType::kUint64, map_seed_of>>, ""});
const ColumnKind kCollateSeed("collate_seed",
                              {construct_column<RowColumn<DType::kUint64, collate_seed_of>>, ""});

}  // namespace
}  // namespace fastread
