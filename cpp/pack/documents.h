// Reading the rows beneath a pack, which are called its documents.
#pragma once

#include "loader/part_writer.h"

namespace fastread {

// The records of some rows of a Reader, whose index must have been built. Immutable.
class Documents final : public Rows {
 public:
  Documents(const Reader& reader, std::span<const uint64_t> numbers);
  // `records` is what records() gave, for the same reader.
  Documents(const Reader& reader, std::vector<RecordRef> records)
      : reader_(reader), records_(std::move(records)) {}

  // Those of the first branch, then those of the second, and so on.
  std::span<const RecordRef> records() const { return records_; }
  const RecordRef& record(size_t branch, size_t row) const {
    return records_[branch * size() + row];
  }
  const RecordStore& store(size_t branch, size_t row) const {
    return *reader_.branches()[branch].stores[record(branch, row).store];
  }
  // Starts loading the records that are in memory into the CPU's cache.
  void warm_cache() const;
  // A row's place in the branch of one of the reader's columns.
  Place place(size_t column, size_t row) const;

  size_t size() const override { return records_.size() / reader_.branches().size(); }
  uint64_t bytes() const override { return 0; }
  void locate(size_t branch, size_t first, std::span<RecordRef> out) const override;
  uint64_t draws(size_t /*row*/) const override { return 0; }

 private:
  const Reader& reader_;
  std::vector<RecordRef> records_;
};

// What a Reader's columns make of some documents, before Column::finish(). For one thread.
struct Decoded {
  // Skips bad rows, and notes them in `part`. Throws DataError for a fault that cannot be skipped.
  // Each column's Staging starts with room for `expected_bytes`.
  Decoded(const Reader& reader, const Documents& documents, const Poll& poll,
          size_t expected_bytes = 0);

  PendingBatch batch;
  Part part;
};

// This thread's own pool, so that threads share no lock for each pack.
BufferPool& document_pool();

// Carries a document's error through the loader, which knows only of the pack. on_error covers it.
class BadDocument : public Fault {
 public:
  explicit BadDocument(DataError error) : Fault(error.what()), error_(std::move(error)) {}
  const DataError& error() const { return error_; }

 private:
  DataError error_;
};

}  // namespace fastread
