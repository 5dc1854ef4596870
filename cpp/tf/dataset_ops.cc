// The ops behind fastread.tf.dataset. Graphs store their names and signatures, so those stay.
#include <cstdio>
#include <map>

#include "loader/loop.h"
#include "order/passes.h"
#include "tf/kernel.h"

namespace fastread::tf {
namespace {

// What must outlast any one kernel, since tf.data makes kernels anew for each iterator.
struct Registry {
  std::map<int64_t, uint64_t> iterators_started;  // By dataset.
  std::map<uint64_t, std::shared_ptr<Loop>> loops;
  uint64_t last_handle = 0;
};

// Guarded by global_mutex(), and never destroyed: TensorFlow's threads may still run at exit.
Registry& registry() {
  static auto* const registry = new Registry();
  return *registry;
}

std::shared_ptr<Loader> loader_of(const Attributes& attributes) {
  return Loader::find_or_create(attributes.integer("loader"), attributes.text("plan"));
}

Position resume_of(const Attributes& attributes) {
  return {static_cast<uint64_t>(attributes.integer("resume_epoch")),
          static_cast<uint64_t>(attributes.integer("resume_row"))};
}

void print_warnings(Loader& loader) {
  for (const std::string& warning : loader.take_warnings()) {
    std::fprintf(stderr, "fastread: %s\n", warning.c_str());
  }
}

// The attribute is -1 for no end.
std::optional<uint64_t> epochs_of(const Attributes& attributes) {
  const int64_t epochs = attributes.integer("epochs");
  return epochs < 0 ? std::nullopt : std::optional(static_cast<uint64_t>(epochs));
}

// Gives 0 the first time that it runs for a dataset, then 1, and so on.
class CountIterator {
 public:
  explicit CountIterator(const Attributes& attributes) : dataset_(attributes.integer("dataset")) {}

  void compute(const Call& call) const {
    std::unique_lock lock(global_mutex());
    const uint64_t earlier = registry().iterators_started[dataset_]++;
    lock.unlock();
    call.set_output(earlier);
  }

 private:
  int64_t dataset_;
};

// Claims the next pass over the loader's datasets, and gives its epoch, row and epochs done. With a
// token as its input it is a pure function, which a checkpoint can run again.
class BeginPass {
 public:
  explicit BeginPass(const Attributes& attributes)
      : loader_(attributes.integer("loader")),
        built_at_{resume_of(attributes), static_cast<uint64_t>(attributes.integer("epochs_done"))},
        epochs_(epochs_of(attributes)),
        whole_only_(attributes.integer("whole_only") != 0) {}

  void compute(const Call& call) const {
    const auto token = call.inputs() == 0 ? std::nullopt : std::optional(call.input(0));
    const auto [position, epochs_done] = begin_pass(loader_, built_at_, epochs_, token);
    if (whole_only_) expect_whole_pass({position, epochs_done});
    const std::array start{position.epoch, position.row, epochs_done};
    for (size_t i = 0; i < start.size(); ++i) call.set_output(start[i], static_cast<int>(i));
  }

 private:
  int64_t loader_;
  PassStart built_at_;
  std::optional<uint64_t> epochs_;
  bool whole_only_;
};

// Gives the numbers of a pass's first step and of the one after its last, from the pass's epoch,
// row and epochs done.
class StepsOfPass {
 public:
  explicit StepsOfPass(const Attributes& attributes)
      : numbers_(batching_of(attributes), static_cast<uint64_t>(attributes.integer("rows"))),
        epochs_(epochs_of(attributes)) {}

  void compute(const Call& call) const {
    std::optional<uint64_t> epochs = epochs_;
    if (epochs) *epochs -= std::min(*epochs, call.input(2));
    const Span steps = numbers_.of_loop({call.input(0), call.input(1)}, epochs);
    call.set_output(steps.begin, 0);
    call.set_output(steps.end, 1);
  }

 private:
  static uint64_t positive(const Attributes& attributes, const char* name) {
    const int64_t value = attributes.integer(name);
    if (value < 1) throw_bad_plan(name);
    return static_cast<uint64_t>(value);
  }

  static Batching batching_of(const Attributes& attributes) {
    Batching batching{.batch_size = positive(attributes, "batch_size"),
                      .world = positive(attributes, "world"),
                      .drop_remainder = attributes.integer("drop_remainder") != 0,
                      .remainder = remainder_named(attributes.text("remainder"))};
    if (batching.carries()) batching.carried_epochs = epochs_of(attributes);
    return batching;
  }

  StepNumbers numbers_;
  std::optional<uint64_t> epochs_;
};

// What BatchAt and Open share: the position before which nothing is read. Each is registered as two
// ops. One takes that position as its last two inputs, and the other has it in its attributes.
class FromStart {
 protected:
  explicit FromStart(const Attributes& attributes)
      : loader_(loader_of(attributes)),
        id_(attributes.integer("loader")),
        built_at_(resume_of(attributes)) {}

  const std::shared_ptr<Loader>& loader() const { return loader_; }

  Position resume(const Call& call) const {
    if (call.inputs() > 1) return {call.input(1), call.input(2)};
    note_fixed_pass(id_, built_at_);
    return built_at_;
  }

 private:
  std::shared_ptr<Loader> loader_;
  int64_t id_;
  Position built_at_;
};

// Gives the batch of a step, as a pure function of the step's number. A loader that carries needs
// the start's epochs done too, as a fourth input or else as an attribute.
class BatchAt : FromStart {
 public:
  explicit BatchAt(const Attributes& attributes)
      : FromStart(attributes),
        epochs_done_(static_cast<uint64_t>(attributes.integer("epochs_done"))) {}

  void compute(const Call& call) const {
    const uint64_t done = call.inputs() > 3 ? call.input(3) : epochs_done_;
    call.set_outputs(
        loader()->batch_at(call.input(0), never_interrupt, resume(call), done).outputs);
    print_warnings(*loader());
  }

 private:
  uint64_t epochs_done_;
};

// Starts a Loop, and gives the handle that Next and Close take.
class Open : FromStart {
 public:
  explicit Open(const Attributes& attributes)
      : FromStart(attributes), epochs_(epochs_of(attributes)) {}

  void compute(const Call& call) const {
    const uint64_t epoch = call.input(0);
    const Position start = std::max(resume(call), Position{epoch, 0});
    std::optional<uint64_t> epochs = epochs_;
    if (epochs) *epochs -= std::min(*epochs, start.epoch - epoch);
    auto loop = share_in_process(std::make_unique<Loop>(loader(), start, epochs));
    if (epochs) loop->check_epochs_at_last_batch();
    std::unique_lock lock(global_mutex());
    const uint64_t handle = ++registry().last_handle;
    registry().loops[handle] = std::move(loop);
    lock.unlock();
    call.set_output(handle);
  }

 private:
  std::optional<uint64_t> epochs_;
};

class Next {
 public:
  explicit Next(const Attributes& /*attributes*/) {}

  static void compute(const Call& call) {
    const uint64_t handle = call.input(0);
    std::unique_lock lock(global_mutex());
    const auto found = registry().loops.find(handle);
    if (found == registry().loops.end()) throw std::invalid_argument("no such fastread iterator");
    const std::shared_ptr<Loop> loop = found->second;
    lock.unlock();
    std::optional<Batch> batch = loop->next(never_interrupt);
    print_warnings(loop->loader());
    if (!batch) throw EndOfData();
    call.set_outputs(std::move(batch->outputs));
  }
};

class Close {
 public:
  explicit Close(const Attributes& /*attributes*/) {}

  static void compute(const Call& call) {
    const uint64_t handle = call.input(0);
    std::unique_lock lock(global_mutex());
    const auto entry = registry().loops.extract(handle);
    lock.unlock();
    if (entry) entry.mapped()->close(/*keep_prefetched=*/true);
    call.set_output(handle);
  }
};

[[gnu::constructor]] void register_ops() noexcept {
  register_at_load([] {
    constexpr const char* kDtypes = "dtypes: list(type) >= 1";
    constexpr const char* kResumeEpoch = "resume_epoch: int = 0";
    constexpr const char* kResumeRow = "resume_row: int = 0";
    register_op<CountIterator>(
        {"FastreadCountIterator", {"dataset: int"}, {}, {"earlier: int64"}, true});
    const std::initializer_list<const char*> pass{"loader: int",      "epochs: int",
                                                  kResumeEpoch,       kResumeRow,
                                                  "epochs_done: int", "whole_only: int"};
    const std::initializer_list<const char*> start{"epoch: int64", "row: int64", "done: int64"};
    register_op<BeginPass>({"FastreadBeginPass", pass, {}, start, true});
    register_op<BeginPass>({"FastreadPassOfToken", pass, {"token: int64"}, start, false});
    register_op<StepsOfPass>({"FastreadStepsOfPass",
                              {"rows: int", "batch_size: int", "world: int", "drop_remainder: int",
                               "epochs: int", "remainder: string = ''"},
                              start,
                              {"first: int64", "stop: int64"},
                              false});
    const std::initializer_list<const char*> batch{
        "plan: string", "loader: int", kDtypes, kResumeEpoch, kResumeRow, "epochs_done: int = 0"};
    register_op<BatchAt>({"FastreadBatchAt", batch, {"step: int64"}, {"batch: dtypes"}, false});
    register_op<BatchAt>({"FastreadBatchOfPass",
                          batch,
                          {"step: int64", "start_epoch: int64", "start_row: int64"},
                          {"batch: dtypes"},
                          false});
    register_op<BatchAt>({"FastreadBatchOfCarriedPass",
                          batch,
                          {"step: int64", "start_epoch: int64", "start_row: int64", "done: int64"},
                          {"batch: dtypes"},
                          false});
    const std::initializer_list<const char*> open{"plan: string", "loader: int", "epochs: int",
                                                  kResumeEpoch, kResumeRow};
    register_op<Open>({"FastreadOpen", open, {"epoch: int64"}, {"handle: int64"}, true});
    register_op<Open>({"FastreadOpenPass",
                       open,
                       {"epoch: int64", "start_epoch: int64", "start_row: int64"},
                       {"handle: int64"},
                       true});
    register_op<Next>({"FastreadNext", {kDtypes}, {"handle: int64"}, {"batch: dtypes"}, true});
    register_op<Close>({"FastreadClose", {}, {"handle: int64"}, {"closed: int64"}, true});
  });
}

}  // namespace
}  // namespace fastread::tf
