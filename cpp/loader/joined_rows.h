// The rows of a batch that spans epochs.
#pragma once

#include "order/schedule.h"
#include "source/rows.h"

namespace fastread {

// Runs of other Rows, one after another. Each row keeps its own draws. It shares those Rows, whose
// other rows may go into another batch. Immutable once its last run has been added.
class JoinedRows final : public Rows {
 public:
  // `run` must not be empty.
  void add(std::shared_ptr<const Rows> rows, Span run);

  size_t size() const override { return runs_.empty() ? 0 : runs_.back().end; }
  uint64_t bytes() const override { return bytes_; }
  uint64_t owned_bytes() const override { return owned_bytes_; }
  void locate(size_t branch, size_t first, std::span<RecordRef> out) const override;
  uint64_t draws(size_t row) const override;

 private:
  struct Run {
    std::shared_ptr<const Rows> rows;
    size_t own_end;  // One past the run's last row in `rows`.
    size_t end;      // The same among the joined rows.

    size_t own_row(size_t row) const { return own_end - (end - row); }
  };

  const Run& run_of(size_t row) const;

  std::vector<Run> runs_;
  uint64_t bytes_ = 0;
  uint64_t owned_bytes_ = 0;
};

}  // namespace fastread
