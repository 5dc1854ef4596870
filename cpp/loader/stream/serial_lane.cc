// A lane that one thread at a time reads, from start to end. It suits any file.
#include <deque>
#include <mutex>

#include "loader/stream/slice_reader.h"

namespace fastread {
namespace {

class SerialLane final : public Lane {
 public:
  SerialLane(LaneContext& context, SliceRead read)
      : context_(context),
        bounds_(context.input, std::move(read)),
        reader_(std::make_unique<SliceReader>(context, bounds_, bounds_.start)) {}

  void start() override {
    std::unique_lock lock(mutex_);
    restart(lock);
  }

  std::optional<Chunk> try_take() override {
    std::unique_lock lock(mutex_);
    std::optional<Chunk> chunk;
    if (!chunks_.empty()) {
      chunk = std::move(chunks_.front());
      chunks_.pop_front();
      held_ -= chunk->weight;
      lent_ -= std::min(lent_, chunk->weight);
    } else if (last_) {
      return std::exchange(last_, std::nullopt);
    } else {
      starved_ = true;
    }
    restart(lock);
    return chunk;
  }

  Bottleneck bottleneck() const override {
    const bool mostly_waits = work_less_wait_ns_ <= 0;
    if (file().storage().remote())
      return mostly_waits ? Bottleneck::kNetwork : Bottleneck::kOneCore;
    // All the work on a plain file is getting its bytes from the storage.
    const bool on_storage = mostly_waits || !file().needs_decompression();
    return on_storage && context_.threads.storage_is_slow() ? Bottleneck::kStorage
                                                            : Bottleneck::kOneCore;
  }

  uint64_t needed_bytes() const override { return stuck_at_; }

  bool lend(uint64_t bytes) override {
    std::unique_lock lock(mutex_);
    if (running_) return false;
    lent_ += bytes;
    restart(lock);
    return true;
  }

  uint64_t lent_bytes() const override { return lent_; }

  void read(bool on_worker) noexcept override {
    while (!context_.cancelled) {
      if (on_worker && context_.threads.hand_over(*this)) return;
      std::unique_lock lock(mutex_);
      if (!has_room()) {
        lock.unlock();
        reader_->release_spare_memory();
        lock.lock();
        running_ = has_room();
        if (!running_) return note_if_stuck();
      }
      const uint64_t largest_first = starved_ ? UINT64_MAX : room();
      lock.unlock();

      Chunk chunk;
      const ReadTimes times = reader_->fill(chunk, context_.memory.for_chunk(), largest_first);
      waited_ |= times.waited_for_storage;
      work_less_wait_ns_ += static_cast<int64_t>(times.work) - static_cast<int64_t>(times.wait);
      const bool more = deliver(std::move(chunk));
      context_.announce(*this);
      if (!more) return;
    }
  }

 private:
  const RecordFile& file() const { return context_.input.files[bounds_.slice.file]; }

  // From here to restart(), each method needs the lock.
  uint64_t room() const {
    const uint64_t allowed = context_.memory.for_records() + lent_;
    return allowed - std::min(allowed, held_);
  }
  bool has_room() const {
    return starved_ || room() >= std::max(next_weight_, context_.memory.for_chunk());
  }
  void note_if_stuck() { stuck_at_ = running_ || held_ != 0 ? 0 : next_weight_; }
  // Queues the lane if it has stopped and can go on. Releases the lock.
  void restart(std::unique_lock<std::mutex>& lock) {
    if (running_) return;
    const bool restarts = running_ = has_room();
    note_if_stuck();
    lock.unlock();
    if (restarts) context_.threads.queue(shared_from_this(), 1);
  }

  // Queues a chunk for the feeder. False if it was the last.
  bool deliver(Chunk chunk) noexcept {
    if (!chunk.last) {
      try {
        const std::scoped_lock lock(mutex_);
        next_weight_ = reader_->refused_weight();
        if (chunk.records.empty()) return true;
        chunks_.emplace_back();
        held_ += chunk.weight;
        starved_ = false;
        std::swap(chunks_.back(), chunk);
        return true;
      } catch (const std::bad_alloc&) {
        chunk.error = std::current_exception();
        chunk.last = true;
      }
    }
    reader_.reset();
    context_.threads.note_finished_file(waited_);
    const std::scoped_lock lock(mutex_);
    last_ = std::move(chunk);
    return false;
  }

  LaneContext& context_;
  SliceBounds bounds_;
  // For the thread that is running the lane.
  std::unique_ptr<SliceReader> reader_;
  bool waited_ = false;

  std::atomic<int64_t> work_less_wait_ns_{0};
  std::atomic<uint64_t> stuck_at_{0};

  std::mutex mutex_;
  std::deque<Chunk> chunks_;
  std::optional<Chunk> last_;  // Kept apart, so that queueing it cannot run out of memory.
  uint64_t held_ = 0;          // The weight of `chunks_`.
  uint64_t lent_ = 0;          // Only the feeder writes it.
  uint64_t next_weight_ = 0;   // Of the next record, if that did not fit the last chunk.
  bool running_ = false;       // A thread has the lane, or soon will. It stays set at the end.
  bool starved_ = false;       // The feeder has found no chunk, and none has come since.
};

}  // namespace

std::shared_ptr<Lane> serial_lane(LaneContext& context, SliceRead read) {
  return std::make_shared<SerialLane>(context, std::move(read));
}

}  // namespace fastread
