// Loops and loaders, used from several threads at once.
#include "frames.h"
#include "loader/loop.h"
#include "samples.h"
#include "scratch.h"

namespace fastread {
namespace {

using namespace std::chrono_literals;

constexpr int64_t kRows = 1'500;

class Engine : public WithScratch {
 protected:
  // Row n holds its number, and n % 900 more copies of it as a list.
  std::shared_ptr<Loader> loader(bool gzip, bool shuffle) {
    std::vector<std::string> paths;
    for (int64_t file = 0; file < 3; ++file) {
      std::string contents;
      for (int64_t row = file * kRows / 3; row < (file + 1) * kRows / 3; ++row) {
        const Ints list(static_cast<size_t>(row % 900), row);
        contents += make_frame(as_bytes(example({{"n", Ints{row}}, {"list", list}})));
      }
      const std::string name = concat(file, gzip, shuffle);
      paths.push_back(gzip ? write_gzip(name, contents) : write(name, contents));
    }
    const std::string plan =
        example({{"version", Ints{1}},
                 {"source", Texts{tfrecords_node(paths)}},
                 {"columns", Texts{int64_node("n", {}), int64_node("list", {-1})}},
                 {"batch_size", Ints{700}},
                 {"shuffle", Ints{shuffle}},
                 {"seed", Ints{0}},
                 {"threads", Ints{5}}});
    return Loader::find_or_create(++last_id, plan);
  }

  static void collect(const Batch& batch, Ints& rows) {
    const auto* splits = batch.outputs.tensors[2].data<int64_t>();
    for (size_t i = 0; i < batch.rows; ++i) {
      const int64_t row = batch.outputs.tensors[0].data<int64_t>()[i];
      rows.push_back(row);
      ASSERT_EQ(splits[i + 1] - splits[i], row % 900);
      ASSERT_TRUE(row % 900 == 0 ||
                  batch.outputs.tensors[1].data<int64_t>()[splits[i + 1] - 1] == row);
    }
  }

  static void expect_every_row(Ints rows) {
    std::ranges::sort(rows);
    EXPECT_EQ(rows, first_numbers(kRows));
  }

  static inline int64_t last_id = 0;
};

TEST_F(Engine, TwoConsumersShareEachEpochAndLoopsMayBeAbandoned) {
  for (const int mode : {0, 1, 2, 3}) {
    const auto engine = loader(mode / 2 == 1, mode % 2 == 1);
    for (uint64_t epoch = 0; epoch < 2; ++epoch) {
      Loop loop(engine, {epoch, 0}, 1);
      const auto drain = [&](Ints& rows) {
        while (const auto batch = loop.next(never_interrupt)) collect(*batch, rows);
      };
      Ints mine, theirs;
      std::thread other(drain, std::ref(theirs));
      drain(mine);
      other.join();
      mine.insert(mine.end(), theirs.begin(), theirs.end());
      expect_every_row(mine);
    }
    EXPECT_EQ(Loop(engine, {7, 0}, std::nullopt).next(never_interrupt)->rows, 700);
  }
}

TEST_F(Engine, StepsAskedForAtOnceAndInAnyOrderMakeWholeEpochs) {
  const auto engine = loader(false, true);
  std::vector<std::jthread> threads;
  for (const Ints& steps : {Ints{0, 1, 2}, Ints{0, 1, 2}, Ints{5, 3, 4}, Ints{8, 7, 6}}) {
    threads.emplace_back([&, steps] {
      Ints rows;
      for (const int64_t step : steps) {
        collect(engine->batch_at(static_cast<uint64_t>(step), never_interrupt), rows);
      }
      expect_every_row(rows);
    });
  }
}

TEST_F(Engine, AnIdlePipelineIsKeptForItsPositionAndThenDropped) {
  const auto engine = loader(false, true);
  const auto threads = [] {
    return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task"));
  };
  IdlePipelines patient;
  patient.put(engine->open({3, 0}, never_interrupt), {3, 0});
  EXPECT_FALSE(patient.take({4, 0}));
  EXPECT_TRUE(patient.take({3, 0}));

  const auto before = threads();
  IdlePipelines impatient(20ms);
  impatient.put(engine->open({3, 0}, never_interrupt), {3, 0});
  for (int tries = 0; tries < 2'000 && threads() > before; ++tries)
    std::this_thread::sleep_for(10ms);
  EXPECT_LE(threads(), before);
  EXPECT_FALSE(impatient.take({3, 0}));
}

}  // namespace
}  // namespace fastread
