// One streamed source of a concat or a mix. Users rely on its order, so that never changes.
#pragma once

#include "loader/stream/shuffled_records.h"
#include "loader/streamed_mix.h"

namespace fastread {

// A part's rows lie pass after pass, and a rank reads one run of them in each of the loader's
// epochs. Each pass that the run touches is an epoch of this order, counted from 0. The part has
// its share of the interleave, the shuffle buffer and the rounds.
//
// The feeder thread alone uses it.
class MemberOrder final : public StreamOrder {
 public:
  MemberOrder(const StreamInput& input, const Mixture& mixture, size_t part, size_t files_ahead);

  // Sets the run to the part's rows [begin, end), which count from the start of its first pass.
  void set_run(Mixture::Count begin, Mixture::Count end);
  uint64_t passes() const;
  // The pass of a row of the run, and how many of the run's rows come before it in that pass.
  Position position_of(Mixture::Count row) const;

  std::vector<FileSlice> slices(uint64_t pass) const override;
  uint64_t buffer_key(uint64_t pass) const override;

 private:
  // The run's rows in a pass, counted from the start of that pass.
  Span rows_in(uint64_t pass) const;
  uint64_t key_of(uint64_t pass, Draw draw) const;

  const RowIndex& index_;
  const LoaderOptions& options_;
  uint64_t seed_;
  Mixture::Count first_pass_ = 0;
  uint64_t first_row_ = 0;  // Within the first pass.
  uint64_t rows_ = 0;
};

// A mixed feed owns it, and must stop the LaneThreads first. For the feeder thread, but any thread
// may call cancel().
class MemberStream {
 public:
  MemberStream(const MixedInput& input, size_t part, size_t files_ahead);

  // How many lanes it usually has open, and how many at most.
  size_t usual_lanes() const { return LaneQueue::usual_lanes(input_, order_); }
  size_t most_lanes() const { return LaneQueue::most_lanes(input_, order_); }
  bool is_remote() const { return input_.files.any_remote(); }
  // Must be called once, before the methods below. `fraction` is of the memory for reads.
  void attach(LaneThreads& threads, Slabs& slabs, const MemoryBudget& memory, double fraction);

  // The rank reads `positions` of the mixture in this epoch, and has had the first `done` of them.
  // Nothing is read yet.
  void begin_epoch(Mixture::Count first, uint64_t positions, uint64_t done);
  // Starts reading with no wait, unless that has started or the epoch needs no more rows.
  void open();
  // Appends records until `out` has `size`, or damage has left the epoch none. `next_row` counts
  // the part's rows up to the last of these. After a DataError, call it again to go on.
  void draw(std::vector<OwnedRecord>& out, size_t size, Mixture::Count next_row);
  uint64_t take_slept_ns() { return std::exchange(lanes_->slept_ns, 0); }
  void cancel() { lanes_->cancel(); }

 private:
  // Gives false if the run has too few records.
  bool draw_across_passes(std::vector<OwnedRecord>& out, size_t size);

  const Mixture& mixture_;
  size_t part_;
  const StreamInput input_;
  MemberOrder order_;
  std::unique_ptr<LaneContext> lanes_;

  // The rows that the epoch has left when it begins.
  Mixture::Count start_ = 0;
  Mixture::Count end_ = 0;
  std::unique_ptr<ShuffledRecords> records_;  // Null before open(), and after the last row.
  uint64_t pass_ = 0;
};

}  // namespace fastread
