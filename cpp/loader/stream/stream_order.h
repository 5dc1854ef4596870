// The order of a streamed read, and how to take it up part-way through an epoch.
#pragma once

#include "loader/feed.h"
#include "order/file_slices.h"
#include "order/interleave_replay.h"
#include "order/shuffle_buffer.h"

namespace fastread {

// The records that one lane gives: first `earlier`, and then those of `slice`.
struct SliceRead {
  FileSlice slice;
  // Rising record numbers below `slice.first`, which a resumed shuffle buffer still holds.
  std::vector<uint64_t> earlier = {};
  uint64_t reached = 0;  // The file has at least this many records.
};

// The interleave and the shuffle buffer, as an unbroken read had them.
struct Resumption {
  // First the slices that have ended but have rows in the buffer, then the `active` ones in the
  // order of their turns, and then those that have not begun.
  std::vector<SliceRead> reads;
  size_t ended = 0;
  size_t active = 0;
  size_t turn = 0;
  uint64_t taken = 0;  // Records that have left the interleave.
  Rounds rounds;
  // For each of the reads' `earlier` records, read after read, its place in the buffer.
  std::vector<size_t> places;

  uint64_t drawn() const { return taken - places.size(); }
};

inline constexpr size_t kUsualFilesAhead = 4;

// One rank's order. `input` must outlive it. Thread-safe. Rows are counted within the rank.
class StreamOrder {
 public:
  struct Shape {
    size_t width;
    size_t files_ahead;
    BufferLimit limit;
    Rounds first_round;
    bool cuts_files;  // Whether a slice may be less than its file.
  };

  explicit StreamOrder(const StreamInput& input);
  virtual ~StreamOrder() = default;

  // How many files are read in turn.
  size_t width() const { return shape_.width; }
  // How many files at least are opened before their turn, the one that is due included.
  size_t files_ahead() const { return shape_.files_ahead; }
  BufferLimit buffer_limit() const { return shape_.limit; }
  Rounds first_round() const { return shape_.first_round; }
  virtual std::vector<FileSlice> slices(uint64_t epoch) const;
  virtual uint64_t buffer_key(uint64_t epoch) const;
  // What Rounds is told about the file of a slice that has ended, with `records` records in all.
  SliceLength ended(const FileSlice& slice, uint64_t records) const;

  // Where to take the epoch up, so as to give its rows from `row` on. The caller draws and drops
  // the rows between drawn() and `row`. Nothing if the counts that this needs are not known.
  std::optional<Resumption> resume(uint64_t epoch, uint64_t row, const Poll& poll) const;

  // These are stream_counts_at() and learn_stream_counts() of loader/feed.h.
  std::vector<int64_t> counts_for_state(Position position) const;
  bool learn_counts(Position position, std::span<const int64_t> counts) const;

 protected:
  StreamOrder(const StreamInput& input, const Shape& shape) : input_(input), shape_(shape) {}

 private:
  std::vector<SliceLength> known_lengths(std::span<const FileSlice> slices) const;
  // How many records the interleave is sure to have given, once `row` rows have been drawn.
  uint64_t records_taken_by(uint64_t row) const;
  // The numbers of the records in the buffer once `row` rows have been drawn, place by place.
  std::vector<uint64_t> buffered_records(uint64_t epoch, uint64_t row, uint64_t taken,
                                         const Poll& poll) const;
  bool limits_bytes() const { return shape_.limit.bytes != UINT64_MAX; }

  const StreamInput& input_;
  Shape shape_;
};

// How many of a rank's rows lie before position `row` of an epoch of `rows`. It moves `row` on to
// the start of a step.
uint64_t own_rows_before(const Batching& batching, uint64_t rows, uint64_t& row);

}  // namespace fastread
