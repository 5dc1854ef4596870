// One iteration of a loader: a number of whole epochs.
#pragma once

#include <mutex>

#include "pipeline/loader.h"

namespace fastread {

// Thread-safe: callers take turns, and each batch goes to one of them. Threads start with the first
// call to next().
class Loop {
 public:
  // Without `epochs`, it runs for ever.
  Loop(std::shared_ptr<Loader> loader, uint64_t first_epoch, std::optional<uint64_t> epochs)
      : loader_(std::move(loader)),
        first_epoch_(first_epoch),
        epoch_(first_epoch),
        epochs_(epochs) {}
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  ~Loop() = default;

  // Nothing at the end, or once closed. A batch's error is thrown in its place.
  std::optional<Batch> next(const Poll& poll);

  // For images that are decoded on a GPU before next() delivers them. Calls `use` with the batch
  // that next() will give after `skipped` others. It does not at the end, nor where something comes
  // between that next() must deal with first.
  void look_ahead(size_t skipped, const Poll& poll, const std::function<void(const Batch&)>& use);
  // Makes the front batch again, with those images decoded on the CPU. True if one proves bad.
  bool decode_front_on_cpu(const Poll& poll);

  // Ends the loop; a call to next() that is waiting returns nothing. With `hand_on`, if it stands
  // between two epochs, the next loop can take over what it has read ahead.
  void close(bool hand_on);

  Loader& loader() const { return *loader_; }

  // The first epoch from which no batch has been taken.
  uint64_t unread_epoch() const { return std::max(first_epoch_, unread_epoch_.load()); }

 private:
  // Runs `work(poll)`, unless the loop is closed meanwhile.
  template <typename Work>
  void in_turn(const Poll& poll, const Work& work);
  // False at the end. Otherwise there is a pipeline.
  bool goes_on(const Poll& poll);
  // Nothing for the end of an epoch, or a batch with no rows.
  std::optional<Batch> step(const Poll& poll);

  std::shared_ptr<Loader> loader_;
  uint64_t first_epoch_;
  uint64_t epoch_;
  std::optional<uint64_t> epochs_;
  std::atomic<uint64_t> unread_epoch_{0};
  std::atomic<bool> closed_{false};
  std::timed_mutex turn_;
  std::unique_ptr<Pipeline> pipeline_;
};

}  // namespace fastread
