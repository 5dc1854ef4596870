#include "source/file_columns.h"

#include <utility>

namespace fastread {
namespace {

class FileColumnsParser final : public ValueParser {
 public:
  FileColumnsParser(std::unique_ptr<ValueParser> columns, const KeySet& keys)
      : columns_(std::move(columns)), file_slot_(keys.values.find({})) {}

  void parse(Bytes record, RowValues out) override {
    columns_->parse({}, out);
    out.values[file_slot_] = Value(ValueKind::kBytes, Value::Form::kRun, record);
  }
  void release() override { columns_->release(); }

 private:
  std::unique_ptr<ValueParser> columns_;
  size_t file_slot_;  // The spare slot, if no feature reads the file.
};

SharedSource table_source(const PlanNode& plan) {
  if (plan.text("kind") != "table") throw_bad_plan("table");
  return make_source(plan);
}

}  // namespace

FileColumns::FileColumns(const PlanNode& plan, uint64_t files)
    : table_(table_source(plan)), store_(table_->stores().front()) {
  if (table_->rows(never_interrupt) != files) throw_bad_plan("table");
}

std::unique_ptr<ValueParser> FileColumns::make_parser(const KeySet& keys) const {
  return std::make_unique<FileColumnsParser>(store_->format().make_parser(keys), keys);
}

void FileColumns::list_keys(Bytes record, KeyListing& listing) const {
  store_->format().list_keys(record, listing);
}

}  // namespace fastread
