// The records that make up one batch.
#pragma once

#include <memory>
#include <vector>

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
};

// Records that have already been found.
class HeldRows final : public Rows {
 public:
  explicit HeldRows(std::vector<HeldRecord> records);

  size_t size() const override { return records_.size(); }
  uint64_t bytes() const override { return bytes_; }
  void locate(size_t first, std::span<RecordRef> out) const override;

 private:
  std::vector<HeldRecord> records_;
  uint64_t bytes_ = 0;
};

// The source's rows of these numbers, which may repeat. A compressed file is read once, from its
// start up to the last row wanted from it. A number out of range throws std::out_of_range.
std::unique_ptr<Rows> gather_rows(const Source& source, std::span<const uint64_t> numbers,
                                  const Poll& poll);

}  // namespace fastread
