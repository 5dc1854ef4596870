// A hash table in shared memory, from the fingerprint of a file to what has been learnt about it.
#pragma once

#include <atomic>

#include "base/fingerprint.h"
#include "base/shared_memory.h"

namespace fastread {

// A file may have many entries. They are never changed or removed, and each appears in one atomic
// step, once it is complete. So any threads and processes may use the table at once, and any may be
// killed at any moment. All zeros is an empty table, so no process has to set one up.
class SharedTable {
 public:
  static constexpr uint64_t kLeastBytes = 64 * kKiB;

  explicit SharedTable(SharedMemory memory);

  // The file's latest entry for which `matches` is true, or null.
  template <typename Entry, typename Matches>
  Entry* find(Fingerprint file, const Matches& matches) const {
    // Acquire: pairs with the exchange in link(), which publishes an entry and those after it.
    for (uint64_t at = std::atomic_ref(bucket(file)).load(std::memory_order_acquire); at != 0;) {
      auto* head = reinterpret_cast<Head*>(&entries_[at - 1]);
      auto* entry = reinterpret_cast<Entry*>(head + 1);
      if (head->file == file && matches(*entry)) return entry;
      at = head->next;
    }
    return nullptr;
  }

  // Adds `entry` with `more_bytes` after it, which `fill(uint8_t*)` writes. The entry starts a
  // cache line. Returns false if there is no room.
  template <typename Entry, typename Fill>
  bool add(Fingerprint file, const Entry& entry, size_t more_bytes, const Fill& fill) {
    Head* const head = reserve(sizeof(Entry) + more_bytes);
    if (head == nullptr) return false;
    fill(reinterpret_cast<uint8_t*>(new (head + 1) Entry(entry) + 1));
    link(file, *head);
    return true;
  }

  // The bytes that all processes' entries take, and those that are left.
  uint64_t used() const { return std::atomic_ref(counters_->used).load(); }
  uint64_t room() const { return entries_.size() - used(); }

  // One more shared number, for the table's owner.
  std::atomic_ref<uint64_t> note() const { return std::atomic_ref(counters_->note); }

 private:
  struct alignas(kCacheLine) Counters {
    uint64_t used;
    uint64_t note;
  };
  // Its entry follows it. A link is one more than a head's offset, or 0 at the end of a chain.
  struct alignas(kCacheLine) Head {
    Fingerprint file;
    uint64_t next;
  };

  uint64_t& bucket(Fingerprint file) const { return buckets_[file.low % buckets_.size()]; }
  Head* reserve(uint64_t entry_bytes);
  void link(Fingerprint file, Head& head);

  SharedMemory memory_;
  Counters* counters_;
  std::span<uint64_t> buckets_;  // Each links to its latest entry.
  MutableBytes entries_;
};

}  // namespace fastread
