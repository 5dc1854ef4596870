// The records of a list of files, as they leave the shuffle buffer.
#pragma once

#include "loader/stream/interleave.h"

namespace fastread {

// Gives one rank's records of epoch after epoch, in the order of the context's StreamOrder. A feed
// owns it. For the feeder thread.
class ShuffledRecords {
 public:
  ShuffledRecords(LaneContext& context, uint64_t epoch)
      : context_(context), epoch_(epoch), records_(context, epoch) {}

  // Has the first epoch begin after this many of its rows, and starts reading with no wait. It may
  // only be called before any draw(). Without the files' counts, the earlier rows are all drawn
  // again and dropped.
  void start_at(uint64_t row);

  // Appends records until `out` has `size`, or the epoch has none left. A damaged file throws
  // DataError, and the next call goes on with the other files.
  void draw(std::vector<OwnedRecord>& out, size_t size);
  // As this round's buffer drains, the next round's takes the room, and so starts with no pause.
  void fill_next_round(bool into_next_epoch);
  // For when draw() has found no record left.
  void begin_next_epoch();

 private:
  // The records of one round; see order/rounds.h.
  struct Round {
    ShuffleBuffer<OwnedRecord> buffer;
    bool all_read = false;
    bool ends_epoch = false;   // Known once all is read.
    std::exception_ptr error;  // Met while filling the buffer, and not yet thrown.
  };

  void catch_up();
  void draw_from_buffer(std::vector<OwnedRecord>& out, size_t size);
  void fill(Round& round, BufferLimit limit);

  LaneContext& context_;
  const BufferLimit limit_ = context_.order.buffer_limit();
  uint64_t epoch_;
  Interleave records_;
  Round this_round_;
  Round next_round_;

  // What start_at() has left for the first draw() to do.
  std::optional<Resumption> resumption_;
  uint64_t rows_to_skip_ = 0;
  std::deque<std::exception_ptr> resume_errors_;
};

}  // namespace fastread
