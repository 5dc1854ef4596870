// Living through fork(), which copies memory and held locks but no threads.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>

namespace fastread {

// Remembers the process that made it.
class ProcessMark {
 public:
  ProcessMark();
  // True in a child forked since. The owner's threads and locks must then be left untouched.
  bool inherited() const;

 private:
  uint64_t generation_;
};

// Shares an object that owns threads. A forked child leaks it, since it has none of them to join.
template <typename T>
std::shared_ptr<T> share_in_process(std::unique_ptr<T> object) {
  return {object.release(), [maker = ProcessMark()](T* owned) {
            if (!maker.inherited()) std::default_delete<T>()(owned);
          }};
}

// Guards process-wide tables, and is never held across a fork. Hold it only briefly.
std::mutex& global_mutex();

}  // namespace fastread
