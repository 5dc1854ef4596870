#include "base/event.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <ctime>

namespace fastread {

bool Event::sleep(uint32_t seen, Deadline deadline) {
  // FUTEX_WAIT_BITSET takes an absolute time on CLOCK_MONOTONIC, which is steady_clock.
  const auto nanos = std::chrono::nanoseconds(deadline.time_since_epoch()).count();
  const timespec until{nanos / 1'000'000'000, nanos % 1'000'000'000};
  const long result =
      syscall(SYS_futex, &signals_, FUTEX_WAIT_BITSET_PRIVATE, seen,
              deadline == kNever ? nullptr : &until, nullptr, FUTEX_BITSET_MATCH_ANY);
  return result == 0 || errno != ETIMEDOUT;
}

void Event::wake(int count) {
  signals_.fetch_add(1);
  syscall(SYS_futex, &signals_, FUTEX_WAKE_PRIVATE, count, nullptr, nullptr, 0);
}

}  // namespace fastread
