// The records that make up one batch.
#pragma once

#include <memory>
#include <vector>

#include "pipeline/order.h"
#include "pipeline/source.h"

namespace fastread {

// Immutable: workers locate different ranges at once.
class Rows {
 public:
  virtual ~Rows() = default;
  virtual size_t size() const = 0;
  // About how many bytes the records have together.
  virtual uint64_t bytes() const = 0;
  // The records of rows [first, first + out.size()).
  virtual void locate(size_t first, std::span<RecordRef> out) const = 0;
  // The key of a row's random draws, which depends on its seed, epoch and position alone.
  virtual uint64_t draws(size_t row) const = 0;
};

// Records that have already been found.
class HeldRows : public Rows {
 public:
  // `key` is the epoch's, for Draw::kRow.
  HeldRows(std::vector<HeldRecord> records, uint64_t key, uint64_t first_position);

  size_t size() const override { return records_.size(); }
  uint64_t bytes() const override { return bytes_; }
  void locate(size_t first, std::span<RecordRef> out) const override;
  uint64_t draws(size_t row) const override { return derive(key_, first_position_ + row); }

 private:
  std::vector<HeldRecord> records_;
  uint64_t key_;
  uint64_t first_position_;
  uint64_t bytes_ = 0;
};

// The source's rows of these numbers, which may repeat, with the draws that they have in order at
// seed 0 and epoch 0. A number out of range throws std::out_of_range.
std::unique_ptr<Rows> gather_rows(const Source& source, std::span<const uint64_t> numbers,
                                  const Poll& poll);

}  // namespace fastread
