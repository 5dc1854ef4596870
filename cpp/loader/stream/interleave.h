// The records of several files, taken in turn.
#pragma once

#include "loader/stream/lane_queue.h"

namespace fastread {

// Reads StreamOrder::width() files at once, one record from each in turn. When a file ends, the
// next file takes its place and its turn. InterleaveReplay must follow the same rules. For the
// feeder thread.
class Interleave {
 public:
  Interleave(LaneContext& context, uint64_t epoch)
      : context_(context),
        epoch_(epoch),
        queue_(context, epoch),
        rounds_(context.order.first_round()) {}

  LaneQueue& queue() { return queue_; }

  // Takes the first epoch up part-way, before any next(), once the queue has been given `at.reads`.
  // Returns the records of the shuffle buffer, place by place. Those of a damaged file are left
  // out, and its error joins `errors`.
  std::vector<OwnedRecord> resume(const Resumption& at, std::deque<std::exception_ptr>& errors);

  // The next record, for the caller to move from before it calls again. Null once at the end of
  // each round. A damaged file throws DataError, and the next call goes on with the other files.
  OwnedRecord* next() {
    if (taken_ >= rounds_.end()) {
      rounds_.begin_at(taken_);
      return nullptr;
    }
    if ((active_.empty() || active_[turn_].rest.empty()) && !find_record()) return nullptr;
    std::span<OwnedRecord>& rest = active_[turn_].rest;
    if (++turn_ == active_.size()) turn_ = 0;
    ++taken_;
    return std::exchange(rest, rest.subspan(1)).data();
  }

  // After next() has given null: whether the round was the last of its epoch.
  bool epoch_ended() const { return !epoch_started_; }

 private:
  struct ActiveLane {
    std::span<OwnedRecord> rest = {};  // The chunk's records that have not been taken.
    LaneQueue::Entry entry = {};
    Chunk chunk = {};
    uint64_t weight = 0;  // Of all its chunks so far.
  };

  // Waits until the lane whose turn it is has a record. False at the end of the epoch.
  bool find_record();
  // Waits until `lane.rest` has a record. False at the lane's end. Throws the lane's error once.
  bool refill(ActiveLane& lane);
  Chunk await_chunk(Lane& lane);
  // Lends the pool to lanes that have stopped at a large record, in the order of their turns.
  // Returns all that is out of the pool.
  uint64_t lend_for_large_records();

  LaneContext& context_;
  uint64_t epoch_;
  LaneQueue queue_;
  std::vector<ActiveLane> active_;
  size_t turn_ = 0;
  bool epoch_started_ = false;
  uint64_t taken_ = 0;  // In this epoch.
  Rounds rounds_;
};

}  // namespace fastread
