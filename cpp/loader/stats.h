// What a loader has done, and where the time went.
#pragma once

#include <array>
#include <atomic>
#include <string_view>
#include <vector>

#include "loader/batch.h"

namespace fastread {

// Where time is spent. Users see these as the keys of stats()["stage_seconds"].
enum class Phase : uint8_t {
  kIndex,
  kRead,
  kInflate,
  kShuffle,
  kParse,
  kDecode,
  kMixup,
  kStorage,
  kDownload,
  kGpu,
  kMap,
  kCollate,
  kUpload
};
inline constexpr auto kPhaseNames = std::to_array<std::string_view>(
    {"index", "read", "inflate", "shuffle", "parse", "decode", "mixup", "storage", "download",
     "gpu", "map", "collate", "upload"});

// Relaxed throughout: nothing is ordered by a statistic.
class Counter {
 public:
  void add(uint64_t amount) { value_.fetch_add(amount, std::memory_order_relaxed); }
  void raise_to(uint64_t value) {
    uint64_t old = get();
    while (old < value && !value_.compare_exchange_weak(old, value, std::memory_order_relaxed)) {
    }
  }
  uint64_t get() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<uint64_t> value_{0};
};

// A Tally owns it. Any thread may update it.
class Stats {
 public:
  // The counters as they once stood. Their growth since tells of the recent past.
  struct Snapshot {
    bool starts_epoch;
    uint64_t batches;
    uint64_t wait_ns;
    uint64_t consumer_ns;
    std::array<uint64_t, kPhaseNames.size()> phase_ns;
  };

  // Delivered to the consumer. Bytes are uncompressed, framing included.
  Counter rows;
  Counter batches;
  Counter bytes;
  Counter cpu_decoded;    // Images for a GPU that the CPU has decoded.
  Counter wait_ns;        // The consumer was waiting for a batch.
  Counter consumer_ns;    // The consumer was away between two batches.
  Counter batches_ahead;  // The most that were in flight at once.

  // Counts a delivered batch, and takes a snapshot after every few.
  void count(const Batch& batch);
  void take_snapshot(bool starts_epoch);
  // The latest few, oldest first.
  std::vector<Snapshot> snapshots() const;

  Counter& ns(Phase phase) { return phase_ns[static_cast<size_t>(phase)]; }
  alignas(kCacheLine) std::array<Counter, kPhaseNames.size()> phase_ns;  // Summed over threads.
  // Images that came from cache=, and those that had to be decoded. Prefetched batches count too.
  Counter cache_hits;
  Counter cache_misses;

 private:
  std::vector<Snapshot> snapshots_;  // Guarded by global_mutex(), so that a fork cannot strand it.
};

}  // namespace fastread
