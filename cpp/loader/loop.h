// One `for` loop over a loader, or one TensorFlow iterator: a number of epochs.
#pragma once

#include <mutex>

#include "loader/loader.h"

namespace fastread {

// Thread-safe: callers take turns, and each batch goes to one of them. The pipeline's threads start
// with the first read.
class Loop {
 public:
  // The epoch of `start` counts as the first of the `epochs`. With no `epochs`, there is no end.
  Loop(std::shared_ptr<Loader> loader, Position start, std::optional<uint64_t> epochs)
      : loader_(std::move(loader)),
        start_(start),
        end_epoch_(epochs ? start.epoch + *epochs : kEndless),
        next_(start),
        delivered_(start) {}
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  ~Loop() = default;

  // The next batch, or nothing at the end or after close(). A batch's error is thrown in its place.
  std::optional<Batch> next(const Poll& poll);
  // Has next() make an epoch's final checks before it gives the epoch's last batch. That is for a
  // consumer who knows how many batches there are, and so never asks for the end.
  void check_epochs_at_last_batch() { checks_early_ = true; }

  // For Python stages. Such a stage, as a map or the GPU, works on the outputs of the next few
  // batches at once. It calls next() for each only when its own work is done, so that errors,
  // statistics and states need no second path.
  //
  // Moves the outputs out of the batch that next() will give after `skipped` others. Nothing at the
  // end, or if an error or an empty batch lies between the two.
  std::optional<Outputs> take_ahead(size_t skipped, const Poll& poll);

  struct Remade {
    std::optional<Outputs> outputs;  // Nothing if every row was skipped, and the batch with them.
    bool found_bad_row = false;
  };
  // For a stage that has failed on the batch that next() would give. Makes that batch again with
  // the loader's fallback reader, and throws its error if it has one.
  Remade remake_front(const Poll& poll);

  // Ends the loop, and makes a waiting next() return nothing. With `keep_prefetched`, a loop that
  // stands between two epochs leaves its pipeline for the next loop.
  void close(bool keep_prefetched);

  Loader& loader() const { return *loader_; }
  // Where another loop would start, to give what this one has not delivered.
  Position delivered() const;

 private:
  static constexpr uint64_t kEndless = UINT64_MAX;

  // Takes a position as the pipeline counts.
  void set_delivered(Position position);
  // Runs `work(poll)` once no other caller is at work. Its poll throws if the loop is closed.
  template <typename Work>
  void in_turn(const Poll& poll, const Work& work);
  // Leaves the pipeline for the next loop, unless a state has changed the loader's order since.
  void park();
  // Opens the pipeline if need be. False at the end of the loop.
  bool has_more(const Poll& poll);
  // Takes one item from the pipeline. Nothing for the end of an epoch, or a batch with no rows.
  std::optional<Batch> step(const Poll& poll);
  // Steps up to the next batch that has rows, without delivering it. Null at the end of the loop.
  Batch* front(const Poll& poll);

  std::shared_ptr<Loader> loader_;
  const Position start_;
  const uint64_t end_epoch_;
  const size_t interleave_ = loader_->interleave();
  std::optional<CarriedLoop> carried_;  // For remainder="carry", from the first read on.
  Position next_;                       // As the pipeline counts.
  Position delivered_;  // Guarded by global_mutex(), so that a forked child can read it too.
  bool checks_early_ = false;
  std::atomic<bool> closed_{false};
  std::timed_mutex turn_;
  OwnedPipeline pipeline_;
};

}  // namespace fastread
