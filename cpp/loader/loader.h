// A reader with an order and a batch size: the engine's side of fastread.Loader.
#pragma once

#include "loader/idle_pipelines.h"

namespace fastread {

// It has no position of its own: callers say which one they want. A shared_ptr owns it.
// Thread-safe. After a fork it must not be used, but may be dropped.
class Loader {
 public:
  // `id` is a random number, by which a TensorFlow op in this process finds the same Loader again.
  // `fallback` and `tally` are LoaderCore's. With no `tally`, it gets a new one.
  static std::shared_ptr<Loader> create(int64_t id, const PlanNode& plan,
                                        std::shared_ptr<const Reader> reader,
                                        std::shared_ptr<const Reader> fallback = nullptr,
                                        std::shared_ptr<Tally> tally = nullptr);
  // The Loader with this id, or else a new one made from the plan alone, which may be compressed.
  static std::shared_ptr<Loader> find_or_create(int64_t id, std::string_view encoded_plan);

  const Reader& reader() const { return reader_; }
  const Batching& batching() const { return options_.batching; }
  const std::shared_ptr<Tally>& tally() const { return core_->tally; }
  uint64_t cached_bytes() const { return options_.cache ? options_.cache->used() : 0; }
  Stats& stats() { return core_->stats; }
  ErrorLog& errors() { return core_->errors; }
  // Returns the warnings about bad rows and damage that no earlier call has returned.
  std::vector<std::string> take_warnings();

  // Whether its order comes from reading files from start to end, rather than from an index.
  bool streams(const Poll& poll) const;
  // Returns the rows in an epoch.
  uint64_t count_rows(const Poll& poll);
  // The steps that schedule_from() gives, and those of all epochs. Both count the rows.
  Schedule schedule(uint64_t first, const Poll& poll);
  StepNumbers step_numbers(const Poll& poll);

  // How many files a streamed shuffle reads in turn. A state may change it from the plan's.
  size_t interleave() const { return interleave_; }
  void set_interleave(size_t files) {
    interleave_ = std::max<size_t>(files, 1);
    stop();
  }
  // See stream_counts_at() and learn_stream_counts(). Only a stream of one rank has such counts.
  std::vector<int64_t> counts_for_state(Position position, const Poll& poll);
  bool learn_counts(Position position, std::span<const int64_t> counts, const Poll& poll);

  // Any batch of a loader that does not stream; see StepNumbers::locate(). It never waits for
  // another call, and prefetches for calls that come in order.
  Batch batch_at(uint64_t step, const Poll& poll, Position resume = {}, uint64_t epochs_done = 0);

  // Makes the first batch from `position` on again, and counts it nowhere. `reader` must have this
  // loader's sources and order. `epochs_done` is as for StepNumbers. Nothing if the epoch has no
  // further batch.
  std::optional<Batch> replay(std::shared_ptr<const Reader> reader, Position position,
                              uint64_t epochs_done, const Poll& poll) const;

  // A pipeline at this position, as a Pipeline counts: one that was parked there, or else a new
  // one.
  OwnedPipeline open(Position position, const Poll& poll);
  // Keeps a pipeline that stands between two epochs for the next open(), and ends any other.
  void park(OwnedPipeline pipeline);
  // Ends every pipeline that nobody is reading.
  void stop() { idle_.clear(); }

 private:
  explicit Loader(std::shared_ptr<LoaderCore> core) : core_(std::move(core)) {}

  void build_index(const Poll& poll);
  OwnedPipeline start(Position position, const Poll& poll);
  StreamInput stream_input(const Poll& poll);
  const StreamedMix& streamed_mix(const Poll& poll) const;
  // Whether a state holds counts of the files. Any other stream has counted them beforehand.
  bool has_stream_counts(const Poll& poll) const;
  // One batch, with no pipeline.
  Batch assemble_step(Position position, const Poll& poll);

  std::shared_ptr<LoaderCore> core_;
  const Reader& reader_ = *core_->reader;
  const LoaderOptions& options_ = core_->options;
  // One past the latest step that batch_at() had no pipeline for.
  std::atomic<uint64_t> after_last_miss_{0};
  std::atomic<size_t> interleave_{options_.interleave};
  std::shared_ptr<KnownCounts> known_counts_ = std::make_shared<KnownCounts>();
  IdlePipelines idle_;
};

}  // namespace fastread
