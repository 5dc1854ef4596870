// The values of a file that comes with a row of a table: fastread.files(columns=).
#pragma once

#include "source/source.h"

namespace fastread {

// The empty key reads the whole file, and any other key a column. A FileList owns it. Immutable.
class FileColumns final : public ValueFormat {
 public:
  // `plan` is the node of a table, which must have as many rows as there are `files`.
  FileColumns(const PlanNode& plan, uint64_t files);

  const RecordStore& store() const { return *store_; }

  std::unique_ptr<ValueParser> make_parser(const KeySet& keys) const override;
  void list_keys(Bytes record, KeyListing& listing) const override;
  const KeyListing* schema() const override { return store_->format().schema(); }

 private:
  SharedSource table_;
  const RecordStore* store_;
};

}  // namespace fastread
