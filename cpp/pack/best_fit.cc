#include "pack/best_fit.h"

#include <map>

#include "base/bytes.h"

namespace fastread {

std::vector<PackGroup> best_fit(std::span<const SizeCount> histogram, uint64_t capacity,
                                const Poll& poll) {
  // By the room that each pack has left. Among equals, the earliest to be added comes first.
  std::multimap<uint64_t, PackGroup> by_room;
  for (auto entry = static_cast<uint32_t>(histogram.size()); entry-- != 0; poll()) {
    const uint64_t size = histogram[entry].size;
    for (uint64_t left = histogram[entry].count; left != 0;) {
      auto tightest = by_room.lower_bound(size);
      if (tightest == by_room.end())
        tightest = by_room.emplace(capacity, PackGroup{ceil_div(left, capacity / size)});
      // A pack that takes an item is then the tightest for the next, for as long as that fits.
      const uint64_t room = tightest->first;
      const uint64_t each = std::min(room / size, left);
      PackGroup filled{std::min(tightest->second.packs, left / each), tightest->second.runs};
      filled.runs.push_back({entry, static_cast<uint32_t>(each)});
      left -= filled.packs * each;
      tightest->second.packs -= filled.packs;
      if (tightest->second.packs == 0) by_room.erase(tightest);
      by_room.emplace(room - each * size, std::move(filled));
    }
  }

  std::vector<PackGroup> groups;
  groups.reserve(by_room.size());
  std::vector<uint64_t> placed(histogram.size());
  for (auto& [room, group] : by_room) {
    for (PackGroup::Run& run : group.runs) {
      run.first = placed[run.entry];
      placed[run.entry] += group.packs * run.each;
    }
    groups.push_back(std::move(group));
  }
  return groups;
}

}  // namespace fastread
