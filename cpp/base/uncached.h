// Non-temporal copies, for small blocks that will have left the cache before anyone reads them.
#pragma once

#ifdef __x86_64__
#include <emmintrin.h>
#endif

#include "base/bytes.h"

namespace fastread {

// `to` must be aligned to a cache line. Reads `from` and writes `to` in whole cache lines, and so
// up to 63 bytes past the end of each.
inline void copy_lines_uncached(Bytes from, uint8_t* to) {
#ifdef __x86_64__
  for (size_t at = 0; at < ceil_div(from.size(), kCacheLine) * kCacheLine; at += sizeof(__m128i)) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(to + at), load<__m128i>(from.data() + at));
  }
#else
  copy_bytes(from, to);
#endif
}

// Call this before telling another thread of uncached copies, since atomics do not order them.
inline void publish_uncached() {
#ifdef __x86_64__
  _mm_sfence();
#endif
}

// Calls publish_uncached() at the end of its scope, even if that is an exception. Publishing takes
// as long as writing 3 KB, so small runs should share one.
class UncachedWrites {
 public:
  explicit UncachedWrites(bool any) : any_(any) {}
  UncachedWrites(const UncachedWrites&) = delete;
  UncachedWrites& operator=(const UncachedWrites&) = delete;
  ~UncachedWrites() {
    if (any_) publish_uncached();
  }

 private:
  bool any_;
};

}  // namespace fastread
