// Best-fit decreasing, on a histogram of sizes rather than item by item. Users rely on its packs,
// so they never change.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/parallel.h"

namespace fastread {

// How many items there are of one size.
struct SizeCount {
  uint64_t size;
  uint64_t count;
};

// Packs that all hold the same sizes. A plain value.
struct PackGroup {
  // The items of one size. The group's pack `p` has numbers `first + p * each` and on, among all
  // items of that size.
  struct Run {
    uint32_t entry;  // Of the histogram.
    uint32_t each;
    uint64_t first = 0;
  };

  uint64_t packs;
  std::vector<Run> runs = {};  // Largest size first.
};

// Puts each item, from the largest down, into the pack that has the least room that is enough.
// `histogram` must rise by size, from at least 1 to at most `capacity`. Any thread may call it.
std::vector<PackGroup> best_fit(std::span<const SizeCount> histogram, uint64_t capacity,
                                const Poll& poll);

}  // namespace fastread
