// Lanes and shuffle buffers that several workers use at once, under the sanitizers.
#include "failing_allocations.h"
#include "formats/record_stream.h"
#include "frames.h"
#include "loader/loop.h"
#include "samples.h"
#include "scratch.h"

namespace fastread {
namespace {

enum class Access : uint8_t { kMapped, kRead, kSalvaged, kGzip };

class Streamed : public WithScratch, public testing::WithParamInterface<Access> {
 protected:
  Streamed() { setenv("FASTREAD_MMAP", GetParam() == Access::kMapped ? "1" : "0", 1); }
  ~Streamed() override { unsetenv("FASTREAD_MMAP"); }

  // Rows take the fillers in turn.
  void write_rows(int64_t in_file, const Texts& fillers) {
    for (int64_t file = 0; file < (GetParam() == Access::kGzip ? 3 : 1); ++file) {
      std::string contents;
      for (int64_t n = 0; n < in_file; ++n) {
        const Texts filler{fillers[static_cast<size_t>(n) % fillers.size()]};
        contents += make_frame(as_bytes(example({{"n", Ints{rows++}}, {"filler", filler}})));
        if (GetParam() == Access::kSalvaged && n == in_file / 2) contents += "damage";
      }
      const std::string name = concat(file);
      paths.push_back(GetParam() == Access::kGzip ? write_gzip(name, contents)
                                                  : write(name, contents));
    }
  }

  // Half of the payloads hold frames, so guesses go both ways.
  void write_misleading_rows() {
    const std::string plain(2'500, 'x');
    const std::string inner = make_frame(as_bytes(example({{"n", Ints{-1}}})));
    write_rows(2'500, {plain, inner + plain + inner});
  }

  std::string plan(int64_t threads, bool shuffle) const {
    return example({{"version", Ints{1}},
                    {"source", Texts{tfrecords_node(paths, GetParam() == Access::kSalvaged)}},
                    {"columns", Texts{int64_node("n", {})}},
                    {"batch_size", Ints{300}},
                    {"shuffle", Ints{shuffle}},
                    {"window", Ints{100}},
                    {"seed", Ints{0}},
                    {"threads", Ints{threads}}});
  }

  static Ints one_epoch(const std::string& plan, Position start = {}) {
    Ints found;
    Loop loop(Loader::find_or_create(0, plan), start, 1);
    while (const auto batch = loop.next(never_interrupt)) {
      const auto* numbers = batch->outputs.tensors[0].data<int64_t>();
      found.insert(found.end(), numbers, numbers + batch->rows);
    }
    return found;
  }

  void expect_the_rows_of_one_thread(int64_t threads) const {
    EXPECT_EQ(one_epoch(plan(threads, false)), first_numbers(rows));
    EXPECT_EQ(one_epoch(plan(threads, true)), one_epoch(plan(1, true)));
    for (const bool shuffle : {false, true}) {
      Loop abandoned(Loader::find_or_create(0, plan(threads, shuffle)), {}, std::nullopt);
      EXPECT_TRUE(abandoned.next(never_interrupt));
    }
  }

  std::vector<std::string> paths;
  int64_t rows = 0;
};

TEST_P(Streamed, ManyThreadsGiveTheRowsThatOneDoes) {
  write_misleading_rows();
  for (const int64_t threads : {2, 64}) expect_the_rows_of_one_thread(threads);
}

TEST_P(Streamed, SmallRowsComeInTheSameOrderOnManyThreads) {
  write_rows(20'000, {""});
  expect_the_rows_of_one_thread(64);
}

TEST_P(Streamed, RowsThatAreLeftUnreadLieBesideCopiedOnes) {
  write_rows(6, {std::string(RecordStream::kLargestCopy, 'x'), "", ""});
  expect_the_rows_of_one_thread(4);
}

TEST_P(Streamed, AResumedShuffleGivesTheRestOfItsEpoch) {
  write_misleading_rows();
  const std::string own = plan(8, true);
  // While this loader lives, it knows the counts that the first epoch has shown.
  const auto loader = Loader::find_or_create(0, own);
  const Ints whole = one_epoch(own);
  for (const int64_t row : {int64_t{1}, rows / 2, rows - 50, rows}) {
    EXPECT_EQ(one_epoch(own, {0, static_cast<uint64_t>(row)}),
              Ints(whole.begin() + row, whole.end()));
  }
}

TEST_P(Streamed, AFailedAllocationLosesNoRowInSilence) {
  write_misleading_rows();
  const std::string own = plan(4, false);
  expect_the_result_or_bad_alloc(first_numbers(rows), [&] { return one_epoch(own); });
}

INSTANTIATE_TEST_SUITE_P(Files, Streamed,
                         testing::Values(Access::kMapped, Access::kRead, Access::kSalvaged,
                                         Access::kGzip));

}  // namespace
}  // namespace fastread
