#include "io/page_in.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <tuple>

namespace fastread {
namespace {

// A page fault reads the pages around it too, which suits small records: their neighbours will be
// wanted soon. A larger range is asked for exactly and all at once, and so takes one round trip.
constexpr size_t kLeastAdvised = 32 * kKiB;
// The kernel reads no more than its read-ahead size for one call, and this is the usual size.
constexpr size_t kAdvisedAtOnce = 128 * kKiB;

}  // namespace

void page_in(Bytes mapped) {
  static const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  if (mapped.empty()) return;
  const size_t before = reinterpret_cast<uintptr_t>(mapped.data()) % page;
  const Bytes pages(mapped.data() - before, mapped.size() + before);
  for (size_t at = 0; mapped.size() >= kLeastAdvised && at < pages.size(); at += kAdvisedAtOnce) {
    madvise(const_cast<uint8_t*>(&pages[at]), std::min(kAdvisedAtOnce, pages.size() - at),
            MADV_WILLNEED);
  }
  // The bytes before the range may belong to something else, so the first page is touched within
  // it.
  for (size_t at = 0; at < pages.size(); at += page)
    std::ignore = uint8_t{*static_cast<const volatile uint8_t*>(&pages[std::max(at, before)])};
}

}  // namespace fastread
