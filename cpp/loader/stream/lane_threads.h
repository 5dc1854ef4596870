// Which threads run the lanes of a feed.
#pragma once

#include <atomic>
#include <mutex>

#include "base/workers.h"

namespace fastread {

class Lane;

// Lanes run on the pipeline's workers while their files are in the page cache. Lanes that would
// wait, for the network or for slow storage, run on I/O threads, so that decoding goes on.
//
// A feed owns it. Any thread may call its methods, but only the owner stop().
class LaneThreads {
 public:
  // For `remote` files the I/O threads start at once, and otherwise when storage proves slow.
  LaneThreads(Workers& workers, size_t io_threads, bool remote);

  // Has Lane::read() called `tasks` times. wake() must follow.
  void queue(const std::shared_ptr<Lane>& lane, size_t tasks);
  void wake();
  // For a worker that is about to read a lane. Passes the task to an I/O thread if storage has
  // proved slow, and says whether it did.
  bool hand_over(Lane& lane) noexcept;
  // An estimate of the threads that could run a lane now. A lane that `computes` more than it waits
  // needs a free core too.
  size_t idle(bool computes) const;

  // Whether local files make their readers wait.
  bool storage_is_slow() const { return slow_; }
  // Notes whether reading one chunk waited. A thread may also have slept for a lock, so storage
  // counts as slow only after several waits, or one that is `certain`.
  void note_chunk(bool waited, bool certain) noexcept;
  // Storage counts as fast again once a few files in a row have been read with no wait.
  void note_finished_file(bool waited);

  // Joins the I/O threads. No worker may be running a lane.
  void stop();

 private:
  // The I/O threads, if lanes belong there now.
  Workers* io() const { return remote_ || slow_ ? started_.load() : nullptr; }
  void start_io_threads();

  Workers& workers_;
  std::atomic<size_t> io_threads_;
  bool remote_;
  std::atomic<bool> slow_{false};
  std::atomic<int> suspicion_{0};
  std::atomic<int> files_without_wait_{0};

  std::mutex starting_;
  std::unique_ptr<Workers> io_;
  std::atomic<Workers*> started_{nullptr};
};

}  // namespace fastread
