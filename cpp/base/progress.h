// How far long work has come, for a progress bar.
#pragma once

#include <cstdint>

#include "base/parallel.h"

namespace fastread {

struct Progress {
  const char* title = "";  // A string literal.
  uint64_t done = 0;
  uint64_t total = 0;
};

// Calls `poll`, which can read `progress` through polled_progress(). Any thread may call these.
void poll_with_progress(const Poll& poll, const Progress& progress);
// For a Poll: the progress of the work that is calling it on this thread. Null if that work reports
// none.
const Progress* polled_progress();

}  // namespace fastread
