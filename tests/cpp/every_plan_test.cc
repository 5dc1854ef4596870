// Each kind of source, column and order that samples.py has a plan for, under the sanitizers.
#include "base/hash.h"
#include "failing_allocations.h"
#include "kernels/kernels.h"
#include "loader/loop.h"
#include "samples.h"
#include "scratch.h"
#include "server.h"

namespace fastread {
namespace {

std::vector<std::string> plan_names() {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(sample_path("plans")))
    names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

// Allocates nothing, since tests call it while allocations fail.
uint64_t hash_of(std::span<const Tensor> tensors, uint64_t hash) {
  for (const Tensor& tensor : tensors) {
    for (const int64_t dim : tensor.shape) hash = derive(hash, static_cast<uint64_t>(dim));
    if (tensor.list) {
      hash = hash_of(*tensor.list, hash);
    } else if (is_string(tensor.dtype)) {
      for (const auto text : std::span(tensor.data<std::string_view>(), tensor.elements()))
        hash = derive(hash, kernels().crc32c(as_bytes(text)));
    } else {
      const Bytes bytes(tensor.data<uint8_t>(), tensor.elements() * size_of(tensor.dtype));
      hash = derive(hash, kernels().crc32c(bytes));
    }
  }
  return hash;
}

// Another source's rows, which make whoever locates them wait, as slow storage would.
class SlowSource final : public Source {
 public:
  explicit SlowSource(SharedSource base) : base_(std::move(base)) {}

  std::vector<const RecordStore*> stores() const override { return base_->stores(); }
  uint64_t rows(const Poll& poll) const override { return base_->rows(poll); }
  bool indexed() const override { return base_->indexed(); }
  void build_index(const Poll& poll) const override { base_->build_index(poll); }
  uint64_t mean_row_bytes() const override { return base_->mean_row_bytes(); }
  void locate(std::span<const uint64_t> rows, std::span<RecordRef> out) const override {
    std::this_thread::sleep_for(std::chrono::microseconds(200));
    base_->locate(rows, out);
  }

 private:
  SharedSource base_;
};

std::shared_ptr<Loader> slow_loader(const std::string& encoded) {
  const PlanNode plan = PlanNode::root(encoded);
  std::vector<SharedSource> sources;
  for (const PlanNode& node : plan.nodes("source"))
    sources.push_back(std::make_shared<SlowSource>(make_source(node)));
  return Loader::create(0, plan, std::make_shared<Reader>(plan, std::move(sources)));
}

class EveryPlan : public WithScratch, public testing::WithParamInterface<std::string> {
 protected:
  // Of a key that comes twice, the last counts.
  std::string plan(int64_t threads) const {
    std::string whole = sample("plans/" + GetParam());
    for (size_t at; (at = whole.find(kStandIn)) != std::string::npos;)
      whole.replace(at, kStandIn.size(),
                    server.url + std::string(kStandIn.size() - server.url.size(), 'a'));
    return whole + example({{"threads", Ints{threads}}});
  }

  static uint64_t two_epochs(const std::string& plan) {
    return two_epochs(Loader::find_or_create(0, plan));
  }

  static uint64_t two_epochs(std::shared_ptr<Loader> loader) {
    Loop loop(std::move(loader), {}, 2);
    uint64_t hash = 0;
    // Every other batch is taken ahead of its delivery, as a stage would take it.
    for (bool ahead = false;; ahead = !ahead) {
      const std::optional<Outputs> taken =
          ahead ? loop.take_ahead(0, never_interrupt) : std::nullopt;
      const std::optional<Batch> batch = loop.next(never_interrupt);
      if (!batch) return hash;
      hash = hash_of((taken ? *taken : batch->outputs).tensors, derive(hash, batch->rows));
    }
  }

  static constexpr std::string_view kStandIn = "http://127.0.0.1:00000/xx";
  Server server{reply_with(sample("image/baseline.jpg"))};
};

TEST_P(EveryPlan, GivesTheSameBatchesOnOneThreadAndOnSixtyFour) {
  const uint64_t expected = two_epochs(plan(1));
  EXPECT_NE(expected, 0);
  // `make test-arm` compares these files with those of another architecture.
  if (const std::filesystem::path hashes = environment("FASTREAD_BATCH_HASHES"); !hashes.empty())
    std::ofstream(hashes / GetParam()) << expected << '\n';
  EXPECT_EQ(two_epochs(plan(64)), expected);
  for (uint64_t epoch = 0; epoch < 5; ++epoch) {
    Loop abandoned(Loader::find_or_create(0, plan(3)), {epoch, 0}, std::nullopt);
    EXPECT_TRUE(abandoned.next(never_interrupt));
  }
}

TEST_P(EveryPlan, AFailedAllocationEndsInTheRightBatchesOrAnError) {
  if (GetParam() == "urls") GTEST_SKIP() << "the server's own allocations would fail too";
  const std::string own = plan(2);
  expect_the_result_or_bad_alloc(two_epochs(own), [&] { return two_epochs(own); });
}

TEST_P(EveryPlan, ReadingAheadGivesTheSameBatchesInAnyMemory) {
  if (Loader::find_or_create(0, plan(1))->streams(never_interrupt)) return;
  const uint64_t expected = two_epochs(plan(1));
  for (const char* map : {"1", "0"}) {
    setenv("FASTREAD_MMAP", map, 1);
    for (const int64_t memory : {1, 1 << 21}) {
      const std::string own = plan(3) + example({{"memory", Ints{memory}}});
      EXPECT_EQ(two_epochs(slow_loader(own)), expected) << map << ' ' << memory;
      EXPECT_TRUE(Loop(slow_loader(own), {}, std::nullopt).next(never_interrupt));
    }
  }
  const std::string own = plan(2);
  if (GetParam() == "zipped" || GetParam() == "skipping")
    expect_the_result_or_bad_alloc(expected, [&] { return two_epochs(slow_loader(own)); });
  unsetenv("FASTREAD_MMAP");
}

INSTANTIATE_TEST_SUITE_P(Samples, EveryPlan, testing::ValuesIn(plan_names()),
                         [](const auto& each) { return each.param; });

}  // namespace
}  // namespace fastread
