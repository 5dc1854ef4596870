// Memory that unrelated processes of one user find by a name.
#pragma once

#include <memory>
#include <optional>

#include "base/bytes.h"

namespace fastread {

// A System V segment that is marked for removal as soon as it is made. So the kernel frees it when
// its last process ends, however that ends, and the size of /dev/shm is no limit. Other users
// cannot attach it. A page takes memory from its first use on. A forked child keeps the segment.
class SharedMemory {
 public:
  // Attaches this user's segment of that name and size, or else makes one of zeros. Processes that
  // do so at once get the same one, and none waits for another. Throws std::system_error.
  static SharedMemory open(uint64_t name, size_t size);

  // Zeros that only this process and its forked children have. Throws std::system_error.
  static SharedMemory unnamed(size_t size);

  // All but the segment's first cache line, which holds its name.
  MutableBytes bytes() const { return {start_.get() + kCacheLine, size_ - kCacheLine}; }

 private:
  struct Detach {
    size_t unnamed_size;  // 0 for a System V segment.
    void operator()(uint8_t* start) const;
  };

  SharedMemory(uint8_t* start, size_t size, Detach detach) : start_(start, detach), size_(size) {}

  // Nothing, with errno set, if the segment is gone or cannot be mapped.
  static std::optional<SharedMemory> attach(int id, size_t size);
  static std::optional<SharedMemory> find_removed(uint64_t name, size_t size);
  uint64_t& stored_name() const { return *reinterpret_cast<uint64_t*>(start_.get()); }

  std::unique_ptr<uint8_t, Detach> start_;
  size_t size_;
};

}  // namespace fastread
