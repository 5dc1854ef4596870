#include "base/shared_memory.h"

#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <system_error>

#include "base/hash.h"

namespace fastread {
namespace {

constexpr int kOwnerOnly = 0600;
constexpr int kMostOpenAttempts = 16;

bool is_own_segment(const shmid_ds& segment, size_t size) {
  return segment.shm_perm.cuid == geteuid() && segment.shm_perm.uid == geteuid() &&
         (segment.shm_perm.mode & 0777) == kOwnerOnly && segment.shm_segsz == size;
}

// The id of the segment under the name's key, which is made if need be. If the key is another
// program's or user's, it makes a segment with no key. Returns -1 on failure.
int keyed_segment(uint64_t name, size_t size) {
  const auto key = static_cast<key_t>(derive(derive(name, size), geteuid()) | 1);
  const int id = shmget(key, size, IPC_CREAT | kOwnerOnly);
  shmid_ds segment{};
  // A segment that is gone by now is for the caller to notice.
  if (id >= 0 && (shmctl(id, IPC_STAT, &segment) != 0 || is_own_segment(segment, size))) return id;
  return shmget(IPC_PRIVATE, size, kOwnerOnly);
}

}  // namespace

// Removal takes a segment's key away, so later processes search for its name. Those that find none
// meet under the key. The key passes to a new segment only when the last one has been named and
// removed, so a search made after getting the key cannot miss an earlier segment.
SharedMemory SharedMemory::open(uint64_t name, size_t size) {
  name |= 1;  // A new segment holds 0.
  int error = 0;
  for (int attempt = 0; attempt < kMostOpenAttempts; ++attempt) {
    if (std::optional found = find_removed(name, size)) return std::move(*found);
    const int id = keyed_segment(name, size);
    std::optional<SharedMemory> memory = id < 0 ? std::nullopt : attach(id, size);
    error = errno;
    if (std::optional earlier = find_removed(name, size)) {
      memory = std::move(earlier);
    } else if (memory) {
      std::atomic_ref(memory->stored_name()).store(name);
    }
    if (id >= 0) shmctl(id, IPC_RMID, nullptr);
    if (memory) return std::move(*memory);
  }
  throw std::system_error(error, std::generic_category());
}

std::optional<SharedMemory> SharedMemory::find_removed(uint64_t name, size_t size) {
  shmid_ds segment{};
  static_assert(sizeof(shm_info) <= sizeof segment);
  const int last = shmctl(0, SHM_INFO, &segment);
  for (int index = 0; index <= last; ++index) {
    const int id = shmctl(index, SHM_STAT, &segment);
    if (id < 0 || !is_own_segment(segment, size) || (segment.shm_perm.mode & SHM_DEST) == 0)
      continue;
    std::optional memory = attach(id, size);
    if (memory && std::atomic_ref(memory->stored_name()).load() == name) return memory;
  }
  return std::nullopt;
}

std::optional<SharedMemory> SharedMemory::attach(int id, size_t size) {
  void* const start = shmat(id, nullptr, 0);
  if (reinterpret_cast<intptr_t>(start) == -1) return std::nullopt;
  madvise(start, size, MADV_DONTDUMP);
  return SharedMemory(static_cast<uint8_t*>(start), size, {0});
}

SharedMemory SharedMemory::unnamed(size_t size) {
  void* const start = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                           MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) throw std::system_error(errno, std::generic_category());
  madvise(start, size, MADV_DONTDUMP);
  return {static_cast<uint8_t*>(start), size, {size}};
}

void SharedMemory::Detach::operator()(uint8_t* start) const {
  unnamed_size != 0 ? munmap(start, unnamed_size) : shmdt(start);
}

}  // namespace fastread
