// Loader.origins: where each row came from.
#include "columns/column.h"
#include "source/composed_store.h"

namespace fastread {
namespace {

// Gives a string for each row, of fields that each end with a zero byte. A record has four: its
// path, its number in its file, its offset, and its row number. A number that does not apply is
// empty. The row's own record comes first, and then any that it is made of.
class ProvenanceColumn final : public Column {
 public:
  ProvenanceColumn(const PlanNode& /*plan*/, WantedKeys& /*keys*/) {}

  bool needs_row_numbers() const override { return true; }

  void begin(std::span<Tensor> out, size_t rows, const Tile& /*first_row*/,
             ColumnContext& context) const override {
    out[0] = Tensor::dense(DType::kBytes, {rows}, context.memory);
  }

  void add(std::span<const Tensor> out, const Tile& tile, Staging& /*staging*/,
           ColumnContext& context) const override {
    for (size_t row = 0; row < tile.size(); ++row) {
      std::string fields;
      const auto append = [&](const RecordStore& store, const RecordRef& record) {
        const Place place = store.place(record);
        fields += place.path + '\0';
        for (const auto number : {place.record, place.offset, {store.row_number(record)}})
          fields += (number ? std::to_string(*number) : "") + '\0';
      };
      append(tile.store(row), tile.records[row]);
      if (const auto* composed = dynamic_cast<const ComposedStore*>(&tile.store(row)))
        composed->for_each_part(tile.records[row], append);
      out[0].data<std::string_view>()[tile.out_row + row] =
          context.strings.keep(fields, context.memory);
    }
  }
};

const ColumnKind kProvenance("provenance", {construct_column<ProvenanceColumn>, ""});

}  // namespace
}  // namespace fastread
