// The lanes of the files whose turn has not come yet.
#pragma once

#include <deque>

#include "loader/stream/lane.h"

namespace fastread {

// Gives an Interleave a lane for each file slice of epoch after epoch. It starts some lanes before
// their turn, the next epoch's included. For the feeder thread.
class LaneQueue {
 public:
  struct Entry {
    std::shared_ptr<Lane> lane;
    uint64_t epoch = 0;
    FileSlice slice;
    size_t earlier = 0;    // The size of SliceRead::earlier.
    uint64_t reached = 0;  // The file has at least this many records.
  };

  // The lanes that are open whether or not any thread is idle, those that are being read included.
  static size_t usual_lanes(const StreamInput& input, const StreamOrder& order);
  // usual_lanes(), and the lanes that idle threads may open early.
  static size_t most_lanes(const StreamInput& input, const StreamOrder& order);
  // How many threads that many lanes get if they have to wait.
  static size_t io_threads(size_t lanes, const LoaderOptions& options);

  LaneQueue(LaneContext& context, uint64_t epoch);

  // Has the first epoch consist of these reads, before any take(). The next epoch's files are then
  // left alone until they are asked for.
  void resume_with(std::vector<SliceRead> reads);

  // Starts the usual lanes before their turn. take() does so too.
  void open_ahead();
  // The next lane, or nothing when the epoch has no more.
  std::optional<Entry> take(uint64_t epoch);

  // What the lanes that wait here have from the pool.
  uint64_t lent_bytes() const;
  // For when the feeder must wait for a lane that only one thread can read. Lets idle threads read
  // later files, within the pool. `lent` is all that is out of the pool. `computes` is as for
  // LaneThreads::idle().
  void use_idle_threads(uint64_t lent, bool computes);
  // Notes the weight of all a finished lane's chunks, from which later files' are estimated.
  void note_finished(const Entry& entry, uint64_t weight);

 private:
  void set_reads(std::vector<SliceRead> reads);
  void begin_epoch();
  // False if there is no lane to open, or `most_of_next_epoch` of that epoch's are open.
  bool open_next(size_t most_of_next_epoch);
  const RecordFile& file_of(const Entry& entry) const {
    return context_.input.files[entry.slice.file];
  }
  uint64_t likely_weight(const Entry& entry) const;

  LaneContext& context_;
  size_t width_;
  size_t usual_ahead_;
  size_t most_ahead_;

  uint64_t wanted_epoch_;  // Of the latest take().
  uint64_t epoch_;         // Of `reads_`.
  std::vector<SliceRead> reads_;
  bool resumed_ = false;
  uint64_t epoch_bytes_ = 0;
  size_t opened_ = 0;
  std::deque<Entry> waiting_;

  // Over the finished lanes.
  uint64_t bytes_seen_ = 0;
  uint64_t weight_seen_ = 0;
};

}  // namespace fastread
