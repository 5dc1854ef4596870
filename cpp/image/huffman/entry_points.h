// Places from which a JPEG's scan can be decoded without all that comes before them, and the store
// that keeps them from one epoch to the next.
#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <span>
#include <unordered_map>
#include <vector>

#include "base/fingerprint.h"

namespace fastread::huffman {

// The start of a stretch, which is a run of whole MCUs within one restart interval. A file's entry
// points follow each other from its first MCU. The last has no MCUs, and marks how far the file has
// been decoded.
struct EntryPoint {
  uint32_t bit = 0;  // In the scan without its stuffed zeros and markers.
  uint16_t mcus = 0;
  std::array<int16_t, 3> dc{};  // Each component's DC coefficient before the stretch.
};

// One of a file's entry points, with the number of its first MCU.
struct EntryCursor {
  const EntryPoint* point = nullptr;
  size_t mcu = 0;

  // Goes forward to the last point that is not past `target`.
  void move_to(size_t target) {
    while (point->mcus != 0 && mcu + point->mcus <= target) mcu += point++->mcus;
  }
};

// Entry points by the content of their file, so a changed file never meets those of its old self.
// Nothing is evicted, since a shuffle would defeat that. Any thread may use it.
//
// No call waits for a lock: it does nothing instead, which only costs time. So a forked child
// cannot hang here.
class EntryPointStore {
 public:
  explicit EntryPointStore(size_t most_bytes) : most_bytes_(most_bytes) {}

  // Replaces `out` with the file's entry points, if there are any.
  void recall(Fingerprint file, std::vector<EntryPoint>& out);
  // Keeps them if they fit, and reach further than those that it has.
  void remember(Fingerprint file, std::span<const EntryPoint> points);

  size_t bytes() const { return bytes_.load(std::memory_order_relaxed); }  // Only a statistic.

 private:
  struct Hash {
    size_t operator()(Fingerprint file) const noexcept { return file.low; }
  };
  struct alignas(kCacheLine) Shard {
    std::mutex mutex;
    std::unordered_map<Fingerprint, std::vector<EntryPoint>, Hash> files;
  };
  Shard& shard_of(Fingerprint file) { return shards_[file.high % shards_.size()]; }

  std::array<Shard, 256> shards_;
  std::atomic<size_t> bytes_ = 0;
  size_t most_bytes_;
};

// The store of this process, whose size FASTREAD_ENTRY_POINT_BYTES sets. It is null if that is 0,
// or if the build has no fingerprints. A bad value throws std::invalid_argument.
EntryPointStore* process_entry_points();

}  // namespace fastread::huffman
