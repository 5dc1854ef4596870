#include "image/huffman/entry_points.h"

#include "base/machine.h"

namespace fastread::huffman {
namespace {

constexpr size_t kBytesOfAFile = 96;  // Its node and bucket in the map, and what malloc adds.
constexpr size_t kSharesOfMemory = 64;

}  // namespace

void EntryPointStore::recall(Fingerprint file, std::vector<EntryPoint>& out) {
  Shard& shard = shard_of(file);
  const std::unique_lock lock(shard.mutex, std::try_to_lock);
  if (!lock) return;
  if (const auto found = shard.files.find(file); found != shard.files.end()) out = found->second;
}

void EntryPointStore::remember(Fingerprint file, std::span<const EntryPoint> points) {
  Shard& shard = shard_of(file);
  const std::unique_lock lock(shard.mutex, std::try_to_lock);
  if (!lock) return;
  const auto found = shard.files.find(file);
  const size_t had = found == shard.files.end() ? 0 : found->second.size();
  if (points.size() <= had) return;
  const size_t more = (points.size() - had) * sizeof(EntryPoint) + (had == 0 ? kBytesOfAFile : 0);
  // Relaxed, since the count guards no other memory.
  size_t before = bytes_.load(std::memory_order_relaxed);
  do {
    if (before + more > most_bytes_) return;
  } while (!bytes_.compare_exchange_weak(before, before + more, std::memory_order_relaxed));
  shard.files.insert_or_assign(file, std::vector(points.begin(), points.end()));
}

EntryPointStore* process_entry_points() {
  // Never freed, since workers may still be decoding when the process exits.
  static EntryPointStore* const store = []() -> EntryPointStore* {
    const uint64_t bytes =
        environment_number("FASTREAD_ENTRY_POINT_BYTES", usable_memory() / kSharesOfMemory, 0);
    return bytes != 0 && has_fingerprints() ? new EntryPointStore(bytes) : nullptr;
  }();
  return store;
}

}  // namespace fastread::huffman
