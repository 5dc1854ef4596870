// fastread.table: a row for each row of a Table.
#include <algorithm>
#include <atomic>
#include <map>

#include "io/page_in.h"
#include "source/source.h"
#include "table/cell_reader.h"
#include "table/plain_columns.h"
#include "table/samples.h"

namespace fastread {
namespace {

// Reads no payload, so it also serves the files that a table's rows belong to.
class TableParser final : public ValueParser {
 public:
  TableParser(const Table& table, const KeySet& keys) : table_(table) {
    for (const std::string& key : keys.values.keys()) values_.push_back(table.find(key));
    for (const std::string& key : keys.sequences.keys()) sequences_.push_back(table.find(key));
  }

  void parse(Bytes /*record*/, RowValues out) override {
    const uint64_t row = table_.stored_row(out.record);
    for (size_t slot = 0; slot < values_.size(); ++slot) {
      out.values[slot] = read(values_[slot], row, &CellReader::value);
      // A tile's rows are all parsed before any is decoded, so their cache misses overlap.
      const Bytes bytes = out.values[slot].bytes();
      for (size_t at = 0; at < std::min(bytes.size(), kKiB); at += kCacheLine)
        __builtin_prefetch(&bytes[at], 0, 2);
    }
    for (size_t slot = 0; slot < sequences_.size(); ++slot)
      out.sequences[slot] = read(sequences_[slot], row, &CellReader::sequence);
  }
  void release() override { cells_.release(); }

 private:
  Value read(const StoredColumn* column, uint64_t row, Value (CellReader::*as)(Entry)) {
    if (column == nullptr) return {};
    if (!column->problem.empty()) return Value::refused(column->problem);
    return (cells_.*as)(cells_.entry_of(*column, row));
  }

  const Table& table_;
  std::vector<const StoredColumn*> values_;  // For each slot. Null for a key that the table lacks.
  std::vector<const StoredColumn*> sequences_;
  CellReader cells_;
};

// The table that a node holds, or else the one that the node names.
std::shared_ptr<const Table> table_of(const PlanNode& plan) {
  plan.expect_fields("name columns buffers");
  if (plan.has("name")) {
    if (auto table = Table::published(plan.text("name"))) return table;
    throw std::invalid_argument(
        "this dataset reads a table that lives only in the process that made it, so it cannot go "
        "into a SavedModel or the tf.data service; build the dataset in this process and keep its "
        "loader, or write the rows to files with fr.Writer");
  }
  auto table = std::make_shared<Table>();
  std::vector<Bytes> buffers;
  for (const std::string_view buffer : plan.texts("buffers"))
    buffers.push_back(as_bytes(table->keep(std::make_shared<std::string>(buffer))));
  for (const PlanNode& column : plan.nodes("columns")) add_plain_column(*table, column, buffers);
  return table;
}

class TableSource final : public Source, RecordStore, ValueFormat {
 public:
  explicit TableSource(const PlanNode& plan)
      : table_(table_of(plan)), row_bytes_(table_row_bytes(*table_)) {
    for (const StoredColumn& column : table_->columns()) {
      if (!column.is_struct || column.problem.empty()) schema_.values.insert(column.name);
      if (column.problem.empty()) wanted_[&column] = false;
    }
  }

  std::vector<const RecordStore*> stores() const override { return {this}; }
  uint64_t rows(const Poll& /*poll*/) const override { return table_->rows(); }
  uint64_t mean_row_bytes() const override { return row_bytes_; }
  void locate(std::span<const uint64_t> rows, std::span<RecordRef> out) const override {
    for (size_t i = 0; i < rows.size(); ++i)
      out[i] = {.size = row_bytes_, .offset = table_->stored_row(rows[i]), .number = rows[i]};
  }

 private:
  const ValueFormat& format() const override { return *this; }
  void prefetch(std::span<RecordRef> records, const Reserve& /*reserve*/) const override {
    CellReader cells;
    for (const auto& [column, wanted] : wanted_) {
      for (size_t i = 0; wanted && i < records.size(); ++i, cells.release()) {
        try {
          const Value value = cells.value(cells.entry_of(*column, records[i].offset)).flat();
          value.kind() == ValueKind::kBytes ? value.for_each_run(page_in) : page_in(value.bytes());
        } catch (const Fault&) {  // NOLINT(bugprone-empty-catch): a worker meets it again.
        }
      }
    }
  }
  void fetch(std::span<RecordRef> records, std::span<Bytes> payloads, ReadBuffers& /*buffers*/,
             const Poll& /*poll*/) const override {
    expect_intact(records);
    std::ranges::fill(payloads, Bytes());
  }
  void expect_intact(std::span<const RecordRef> /*records*/) const override {
    if (table_->torn())
      throw Fault(
          "a mapped file has shrunk while it was being read; open it and make the table again")
          .fatal();
  }
  void expect_unchanged(const Poll& /*poll*/) const override { Mapping::install_sigbus_handler(); }

  uint64_t row_number(const RecordRef& record) const override { return record.number; }
  std::string_view name(const RecordRef& /*record*/) const override { return "table"; }
  Place place(const RecordRef& record) const override {
    return {std::string(name(record)), std::nullopt, record.number};
  }

  std::unique_ptr<ValueParser> make_parser(const KeySet& keys) const override {
    for (const KeyTable* each : {&keys.values, &keys.sequences}) {
      for (const std::string& key : each->keys()) {
        const auto found = wanted_.find(table_->find(key));
        if (found != wanted_.end() && !found->second) found->second = true;
      }
    }
    return std::make_unique<TableParser>(*table_, keys);
  }
  void list_keys(Bytes /*record*/, KeyListing& listing) const override {
    listing.values.insert(schema_.values.begin(), schema_.values.end());
  }
  const KeyListing* schema() const override { return &schema_; }

  std::shared_ptr<const Table> table_;
  uint64_t row_bytes_;
  KeyListing schema_;
  // Whether any feature has read each column. Only those columns are prefetched.
  mutable std::map<const StoredColumn*, std::atomic<bool>> wanted_;
};

const SourceKind kTable("table", construct_source<TableSource>);

}  // namespace
}  // namespace fastread
