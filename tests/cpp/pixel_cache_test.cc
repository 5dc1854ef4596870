#include "image/pixel_cache.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <barrier>
#include <thread>

#include "base/hash.h"

namespace fastread {
namespace {

constexpr size_t kRacers = 4;

// Runs `work(number)` on several threads at once.
template <typename Work>
void race(const Work& work) {
  std::vector<std::jthread> threads;
  threads.reserve(kRacers);
  for (size_t number = 0; number < kRacers; ++number) threads.emplace_back(work, number);
}

uint64_t own_name(uint64_t number) { return derive(static_cast<uint64_t>(getpid()), number); }

// Each thread attaches for itself, as a process does.
TEST(SharedMemory, ThoseWhoOpenANameAtOnceGetOneSegment) {
  std::barrier together(kRacers);
  race([&](size_t /*number*/) {
    for (uint64_t round = 0; round < 300; ++round) {
      const SharedMemory memory = SharedMemory::open(own_name(round), 64 * kKiB);
      const std::atomic_ref count(memory.bytes().back());
      ++count;
      together.arrive_and_wait();
      EXPECT_EQ(count.load(), kRacers);
    }
  });
}

TEST(SharedMemory, EndsWithItsLastUser) {
  SharedMemory::open(own_name(0), 64 * kKiB).bytes()[0] = 1;
  EXPECT_EQ(SharedMemory::open(own_name(0), 64 * kKiB).bytes()[0], 0);
}

TEST(PixelCache, ThreadsSeeOnlyWholeEntriesWhileTheyFillIt) {
  constexpr uint64_t kImages = 3000;
  constexpr size_t kSize = 256 * kKiB;
  PixelCache cache(SharedMemory::open(own_name(0), kSize));
  std::atomic<size_t> hits = 0;
  race([&](size_t number) {
    Arena arena;
    for (uint64_t step = 0; step < 2 * kImages; ++step) {
      const uint64_t image = below(derive(number, step), kImages);
      const Fingerprint file{image % 7, image};  // Long chains make writers meet.
      const Header header{.size = {1 + image % 13, 1 + image % 5}};
      const size_t bytes = header.size.width * header.size.height * 3;
      const auto level = static_cast<uint8_t>(image);
      if (const std::optional<Pixels> found = cache.find(file, {})) {
        ++hits;
        ASSERT_EQ(cache.header(file)->size, header.size);
        ASSERT_EQ(std::count(found->data, found->at(0, header.size.height), level), bytes);
      } else {
        arena.reset();
        const Pixels pixels = Pixels::take(whole_image(header.size, {}).region, 3, arena);
        std::fill_n(pixels.data, bytes, level);
        cache.add(file, header, {}, pixels);
      }
    }
  });
  EXPECT_GT(hits, kImages);
  EXPECT_GT(cache.used(), kSize - 2 * kKiB);
  EXPECT_LE(cache.used(), kSize);
}

}  // namespace
}  // namespace fastread
