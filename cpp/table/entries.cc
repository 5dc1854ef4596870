#include "table/entries.h"

#include "base/error.h"

namespace fastread {
namespace {

constexpr size_t kViewBytes = 16;
constexpr size_t kMostInlineBytes = 12;

EntryRange within(uint64_t begin, uint64_t end, uint64_t limit) {
  if (begin > end || end > limit) {
    throw Fault(concat("is damaged: it points to entries ", static_cast<int64_t>(begin), " to ",
                       static_cast<int64_t>(end), " of ", limit, "; make the table again"));
  }
  return {begin, end};
}

EntryRange offsets_at(const Level& level, uint64_t at, uint64_t limit) {
  return within(integer_at(level.data, level.dtype, at),
                integer_at(level.data, level.dtype, at + 1), limit);
}

// A binary search of its own, since the standard one needs ends that really are in order.
uint64_t run_of(const Level& runs, uint64_t at) {
  uint64_t low = 0;
  for (uint64_t high = runs.data.size() / size_of(runs.dtype); low < high;) {
    const uint64_t middle = low + (high - low) / 2;
    if (integer_at(runs.data, runs.dtype, middle) <= at)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

Bytes viewed_string(const Level& leaf, const uint8_t* view) {
  const auto size = load<uint32_t>(view);
  if (size <= kMostInlineBytes) return {view + 4, size};
  const uint64_t number = load<uint32_t>(view + 8);
  const Bytes buffer = leaf.buffers[within(number, number + 1, leaf.buffers.size()).begin];
  const uint64_t start = load<uint32_t>(view + 12);
  return buffer.subspan(within(start, start + size, buffer.size()).begin, size);
}

}  // namespace

uint64_t integer_at(Bytes buffer, DType dtype, uint64_t at) {
  uint64_t value = 0;
  with_integer(dtype, [&]<typename Integer>(Integer) {
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): int8 is a number.
    value = static_cast<uint64_t>(load<Integer>(&buffer[at * sizeof(Integer)]));
  });
  return value;
}

EntryRange children_of(const Level* level, uint64_t index) {
  const uint64_t at = level->offset + index;
  const uint64_t limit = level[1].length;
  const auto one = [&](uint64_t child) { return within(child, child + 1, limit); };
  switch (level->kind) {
    case Level::Kind::kDictionary:
      return one(integer_at(level->data, level->dtype, at));
    case Level::Kind::kRuns:
      return one(run_of(*level, at));
    case Level::Kind::kFixedList:
      return within(at * level->width, (at + 1) * level->width, limit);
    case Level::Kind::kList:
      return offsets_at(*level, at, limit);
    case Level::Kind::kListView: {
      const uint64_t begin = integer_at(level->data, level->dtype, at);
      return within(begin, begin + integer_at(level->more, level->dtype, at), limit);
    }
    default:
      return one(at);
  }
}

Bytes stored_string(const Level& leaf, uint64_t index) {
  if (leaf.kind == Level::Kind::kStrings) {
    const EntryRange range = offsets_at(leaf, leaf.offset + index, leaf.more.size());
    return leaf.more.subspan(range.begin, range.end - range.begin);
  }
  if (leaf.kind == Level::Kind::kViews)
    return viewed_string(leaf, &leaf.data[(leaf.offset + index) * kViewBytes]);
  Bytes string(address_of(leaf, index), leaf.width);
  while (leaf.kind == Level::Kind::kPaddedBytes && !string.empty() && string.back() == 0)
    string = string.first(string.size() - 1);
  return string;
}

}  // namespace fastread
