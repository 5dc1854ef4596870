// The rows that make up one batch.
#pragma once

#include <memory>
#include <vector>

#include "formats/record.h"

namespace fastread {

// A row has one record in each branch, and there is a branch for each source of a zip. The batch's
// Assembly owns it. Immutable: several workers locate different rows at once.
class Rows {
 public:
  virtual ~Rows() = default;

  virtual size_t size() const = 0;
  // About how many bytes the records have together.
  virtual uint64_t bytes() const = 0;
  // Gives one branch's records of rows [first, first + out.size()).
  virtual void locate(size_t branch, size_t first, std::span<RecordRef> out) const = 0;
  // The key of a row's random draws, which depends on the seed, epoch and position alone.
  virtual uint64_t draws(size_t row) const = 0;

  // How many of the last rows only fill the batch up.
  virtual size_t padding() const { return 0; }
  // False for padding, and for a row that stands in for a bad one.
  virtual bool is_valid(size_t row) const { return row < size() - padding(); }

  // The bytes of records that are freed with these rows, and that no other budget counts.
  virtual uint64_t owned_bytes() const { return 0; }
  // The same rows without the records that were read ahead for them. Null if there are none.
  virtual std::shared_ptr<const Rows> without_read_ahead() const { return nullptr; }
  // Called once, when the batch is decoded. A stage may keep the rows for longer.
  virtual void note_decoded() const noexcept {}
};

// Rows with one branch, whose records it owns.
class OwnedRows final : public Rows {
 public:
  // `key` is the epoch's for Draw::kRow, and the rows stand at `first_position` and on.
  OwnedRows(std::vector<OwnedRecord> records, uint64_t key, uint64_t first_position = 0);
  OwnedRows(OwnedRows&&) = default;
  OwnedRows& operator=(OwnedRows&&) = delete;
  ~OwnedRows() override;

  size_t size() const override { return records_.size(); }
  uint64_t bytes() const override { return bytes_; }
  uint64_t owned_bytes() const override { return bytes_ + size() * OwnedRecord::kHeadSize; }
  void locate(size_t branch, size_t first, std::span<RecordRef> out) const override;
  uint64_t draws(size_t row) const override;

 private:
  std::vector<OwnedRecord> records_;
  uint64_t key_;
  uint64_t first_position_;
  uint64_t bytes_ = 0;
};

}  // namespace fastread
