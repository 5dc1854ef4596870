// A lane prefetches the records of one file, or a slice of one, for a streamed read.
#pragma once

#include <exception>
#include <optional>
#include <vector>

#include "formats/index_cache.h"
#include "loader/stream/lane_memory.h"
#include "loader/stream/lane_threads.h"
#include "loader/stream/stream_order.h"

namespace fastread {

// What the lanes of one list of files share. A feed owns it, and it outlives any work that they
// queue.
struct LaneContext {
  const StreamInput& input;
  const StreamOrder& order;
  Slabs& slabs;
  LaneMemory memory;
  LaneThreads& threads;
  // Made with the feed, since getenv() on a worker would race with a program that sets variables.
  const IndexCache index_cache = {};

  Event progress = {};  // Signalled when the awaited lane has a chunk, or the feed is cancelled.
  std::atomic<const Lane*> awaited{nullptr};
  std::atomic<bool> cancelled{false};
  uint64_t slept_ns = 0;  // How long the feeder has waited for `progress`. For the feeder alone.

  // Wakes the feeder, if it is waiting for this lane.
  void announce(const Lane& lane) {
    if (awaited == &lane) progress.notify_one();
  }
  void cancel() {
    cancelled = true;
    progress.notify_all();
  }
  void throw_if_cancelled() const {
    if (cancelled) throw Cancelled();
  }
};

// Records that follow each other in a file.
struct Chunk {
  std::vector<OwnedRecord> records;
  uint64_t weight = 0;  // What the records count for against a bound on prefetching, in bytes.
  bool last = false;
  std::exception_ptr error;  // Comes after the records, and only in the last chunk.
};

// LaneThreads calls read(), which never waits for the consumer: a lane stops once it is far enough
// ahead, and try_take() queues it again. The other methods are for the feeder thread. They queue
// work without waking a thread, so LaneThreads::wake() must follow. A shared_ptr owns it.
class Lane : public std::enable_shared_from_this<Lane> {
 public:
  virtual ~Lane() = default;

  // `on_worker` says that the thread also decodes, and so must not wait for storage.
  virtual void read(bool on_worker) noexcept = 0;

  virtual void start() = 0;
  // The next chunk, if it is ready. If not, the lane reads its next record, however large that is.
  // It must not be called after the last chunk.
  virtual std::optional<Chunk> try_take() = 0;

  // What keeps the lane from going faster.
  enum class Bottleneck : uint8_t { kWorkers, kOneCore, kStorage, kNetwork };
  virtual Bottleneck bottleneck() const = 0;

  // The bytes that the lane needs, if it has stopped at a record that is too large for its share
  // and has nothing else to give. Otherwise 0.
  virtual uint64_t needed_bytes() const { return 0; }
  // Lends this much from the pool to a lane that has stopped. False if it has not stopped.
  virtual bool lend(uint64_t /*bytes*/) { return false; }
  // How much of what has been lent is still out. A lane pays back as its chunks are taken.
  virtual uint64_t lent_bytes() const { return 0; }
};

// Reads any file with one thread at a time.
std::shared_ptr<Lane> serial_lane(LaneContext& context, SliceRead read);

// Reads up to `depth` segments of one file at once. Null if the file or the memory does not allow
// that, or the file is too small to gain from it.
std::shared_ptr<Lane> split_lane(LaneContext& context, const SliceRead& read, size_t depth);

}  // namespace fastread
