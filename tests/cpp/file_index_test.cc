#include "formats/indexer.h"

#include <random>

#include "frames.h"
#include "samples.h"
#include "scratch.h"

namespace fastread {
namespace {

class Scan : public WithScratch {
 protected:
  // Payloads hold frames of their own, which a scan that starts mid-file would take for records.
  Scan() {
    std::mt19937 random(0);
    for (int record = 0; record < 60; ++record) {
      std::string payload(random() % 40, 'x');
      for (auto n = random() % 6; n > 0; --n) payload += make_frame(as_bytes(std::string(n, 'y')));
      contents += make_frame(as_bytes(payload));
      offsets.push_back(contents.size());
    }
  }

  // Where each record starts, and then where the last one ends.
  std::vector<uint64_t> scan(uint64_t segment_bytes) {
    const std::string path = write(std::to_string(segment_bytes), contents);
    const RecordFile file = open_records(path);
    const IndexOptions options{.depth = {3, 8}, .segment_bytes = segment_bytes};
    const FileIndex index = index_files(std::vector{&file}, options, never_interrupt)[0];
    std::vector<uint64_t> found{0};
    for (uint64_t record = 0; record < index.records(); ++record) {
      const Extent extent = index.extent(record).value();
      EXPECT_EQ(extent.offset, found.back());
      found.push_back(extent.offset + extent.size);
    }
    return found;
  }

  std::string contents;
  std::vector<uint64_t> offsets{0};
};

TEST_F(Scan, FindsTheSameRecordsHoweverTheFileIsDivided) {
  for (uint64_t segment_bytes = 7; segment_bytes < 9'000; segment_bytes += segment_bytes / 4) {
    ASSERT_EQ(scan(segment_bytes), offsets) << segment_bytes;
  }
}

TEST_F(Scan, NamesTheFirstDamagedHeaderHoweverTheFileIsDivided) {
  contents[offsets[41] + 9] ^= 1;
  contents[offsets[50]] ^= 1;
  for (const uint64_t segment_bytes : {11U, 100U, 1'000U, 100'000U}) {
    try {
      scan(segment_bytes);
      FAIL() << segment_bytes;
    } catch (const DataError& error) {
      EXPECT_EQ(error.place().record, 41);
      EXPECT_EQ(error.place().offset, offsets[41]);
    }
  }
}

TEST_F(Scan, PacksRecordsOfAnySpreadOfSizes) {
  const std::string path = write("sparse", contents);
  std::filesystem::resize_file(path, uint64_t{1} << 40);
  const RecordFile file = open_records(path);
  std::mt19937_64 random(0);
  for (int spread = 0; spread < 33; ++spread) {
    std::vector<uint64_t> starts{5};
    RecordSizes sizes;
    for (int record = 0; record < 60 + spread; ++record) {
      const uint64_t size = 16 + random() % (uint64_t{1} << spread);
      sizes.add(size);
      starts.push_back(starts.back() + size);
    }
    const FileIndex index(file, starts[0], sizes);
    EXPECT_TRUE(index.is_sound());
    EXPECT_LE(index.shape().bits, spread + 5);
    for (size_t record = 0; record < sizes.count(); ++record) {
      ASSERT_EQ(index.extent(record).value().offset, starts[record]) << spread;
      ASSERT_EQ(index.extent(record).value().size, starts[record + 1] - starts[record]) << spread;
    }
  }
}

}  // namespace
}  // namespace fastread
