// Filling memory with a repeated run of bytes. Any thread may call it.
#pragma once

#include <algorithm>

#include "base/bytes.h"

namespace fastread {

// Repeats the first `count` bytes of `out` until it is full.
inline void repeat_start(MutableBytes out, size_t count) {
  for (size_t done = count; done != 0 && done < out.size(); done *= 2)
    copy_bytes(out.first(std::min(done, out.size() - done)), &out[done]);
}

// Fills `out` with copies of `pattern`, the last of which may be cut short.
inline void fill_with(Bytes pattern, MutableBytes out) {
  pattern = pattern.first(std::min(pattern.size(), out.size()));
  copy_bytes(pattern, out.data());
  repeat_start(out, pattern.size());
}

}  // namespace fastread
