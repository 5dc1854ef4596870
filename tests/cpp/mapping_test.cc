#include "io/mapping.h"

#include <sys/mman.h>

#include <atomic>
#include <deque>
#include <fstream>
#include <thread>

#include "scratch.h"

namespace fastread {
namespace {

using Mappings = WithScratch;

TEST_F(Mappings, TheLastOfVeryManyIsMappedAndSurvivesACutFile) {
  size_t limit = 0;
  std::ifstream("/proc/sys/vm/max_map_count") >> limit;
  if (limit < 65530) GTEST_SKIP() << "this system allows few mappings";
  const File other(write("other", "x"));
  std::deque<Mapping> many;
  while (many.size() < 17'000) many.emplace_back(other);
  const std::string path = write("cut", "y");
  const Mapping last{File(path)};
  ASSERT_EQ(last.bytes().size(), 1);
  std::filesystem::resize_file(path, 0);
  EXPECT_EQ(uint8_t{*static_cast<const volatile uint8_t*>(last.bytes().data())}, 0);
  EXPECT_TRUE(last.torn());
  EXPECT_FALSE(many.back().torn());
}

// A table looks for its pages only when the count of losses has risen.
TEST_F(Mappings, ALostPageCanBeFoundAsSoonAsItIsCounted) {
  constexpr size_t kLosses = 4'000;
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  // Every other page is read, since neighbours would count as one loss.
  const size_t size = 2 * kLosses * page;
  const File empty(write("empty", ""));
  void* const start = mmap(nullptr, size, PROT_READ, MAP_SHARED, empty.descriptor(), 0);
  ASSERT_NE(start, MAP_FAILED);
  const auto lost_page = [&](size_t loss) {
    return Bytes(static_cast<const uint8_t*>(start) + 2 * loss * page, page);
  };

  BorrowedReads::enable();
  const size_t first = BorrowedReads::losses();
  std::atomic<bool> done{false};
  std::thread reader([&] {
    const BorrowedReads guard;
    for (size_t loss = 0; loss < kLosses; ++loss)
      EXPECT_EQ(uint8_t{*static_cast<const volatile uint8_t*>(lost_page(loss).data())}, 0);
    done = true;
  });
  size_t missed = 0;
  while (!done) {
    const size_t count = BorrowedReads::losses();
    if (count > first && !BorrowedReads::lost_since(count - 1, lost_page(count - 1 - first)))
      ++missed;
  }
  reader.join();

  EXPECT_EQ(missed, 0);
  EXPECT_EQ(BorrowedReads::losses() - first, kLosses);
  munmap(start, size);
}

}  // namespace
}  // namespace fastread
