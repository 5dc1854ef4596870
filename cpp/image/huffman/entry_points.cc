#include "image/huffman/entry_points.h"

#include <system_error>

#include "base/hash.h"
#include "base/machine.h"

namespace fastread::huffman {
namespace {

constexpr size_t kSharesOfMemory = 32;
// Part of a shared store's name. Change it with the layout or the meaning of entry points.
constexpr std::string_view kLayoutName = "JPEG entry points 1";
// Launchers give one of these to all the ranks of a job, with the same value.
constexpr std::array kJobVariables{"MASTER_ADDR", "MASTER_PORT", "JAX_COORDINATOR_ADDRESS",
                                   "PMIX_NAMESPACE", "SLURM_JOB_ID"};

// The points that one decoding has added to a file's, which follow this in the table.
struct Addition {
  size_t first_mcu;
  size_t count;
};

// Other jobs get other memory, since one that has filled a store would leave them no room.
SharedMemory memory_of_job(size_t bytes) {
  const uint64_t no_job = hash_text(kLayoutName);
  uint64_t name = no_job;
  for (const char* variable : kJobVariables) name = hash_text(environment(variable), name);
  try {
    if (name != no_job) return SharedMemory::open(name, bytes);
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): sharing only saves time.
  }
  return SharedMemory::unnamed(bytes);
}

}  // namespace

size_t EntryPointStore::recall(Fingerprint file, std::vector<EntryPoint>& out) const {
  out.assign(1, {});
  size_t mcus = 0;
  const auto comes_next = [&](const Addition& addition) { return addition.first_mcu == mcus; };
  while (const auto* addition = table_.find<const Addition>(file, comes_next)) {
    const std::span points(reinterpret_cast<const EntryPoint*>(addition + 1), addition->count);
    out.pop_back();
    out.insert(out.end(), points.begin(), points.end());
    for (const EntryPoint& point : points) mcus += point.mcus;
  }
  return mcus;
}

void EntryPointStore::remember(Fingerprint file, size_t first_mcu,
                               std::span<const EntryPoint> points) {
  const auto is_twin = [&](const Addition& addition) { return addition.first_mcu == first_mcu; };
  if (points.front().mcus == 0 || table_.find<const Addition>(file, is_twin) != nullptr) return;
  table_.add(file, Addition{first_mcu, points.size()}, points.size_bytes(),
             [&](uint8_t* to) { std::memcpy(to, points.data(), points.size_bytes()); });
}

uint64_t entry_point_bytes() {
  static const uint64_t bytes =
      environment_number("FASTREAD_ENTRY_POINT_BYTES", usable_memory() / kSharesOfMemory, 0);
  return bytes;
}

EntryPointStore* process_entry_points() {
  // Never freed, since workers may still be decoding when the process exits. It is not made by a
  // static's initialiser, on whose lock a forked child could wait for ever.
  static std::atomic<EntryPointStore*> store = nullptr;
  if (store != nullptr || entry_point_bytes() < SharedTable::kLeastBytes || !has_fingerprints())
    return store;
  try {
    auto made = std::make_unique<EntryPointStore>(memory_of_job(entry_point_bytes()));
    if (EntryPointStore* none = nullptr; store.compare_exchange_strong(none, made.get()))
      return made.release();
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): as under `ulimit -v`.
  }
  return store;
}

}  // namespace fastread::huffman
