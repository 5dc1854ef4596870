// A pool of threads that take work from one ring.
#pragma once

#include <memory>
#include <vector>

#include "base/ring.h"
#include "base/thread.h"

namespace fastread {

// A job that is split into numbered parts. Several workers may call run() at once, each with
// another part.
class Work {
 public:
  virtual ~Work() = default;
  // Must not wait for other queued work.
  virtual void run(size_t part) noexcept = 0;
};

// Owns its threads, and shares the ownership of queued Work. Any thread may call its methods, but
// only the owner may call stop().
class Workers {
 public:
  // Throws if a thread cannot be started. `name` is for name_this_thread(), and is a literal.
  explicit Workers(size_t threads, const char* name = "fastread-work");
  ~Workers() { stop(); }

  // Queues parts 0 to `parts` - 1 of `work`, waiting for room if need be. Work queued after close()
  // is dropped. Sleeping workers stay asleep until wake(), so many calls can share one system call.
  void queue(const std::shared_ptr<Work>& work, size_t parts) {
    for (size_t part = 0; part < parts; ++part) tasks_.push({work, part}, /*quiet=*/true);
  }
  // Queues one part up to `times` times, as far as there is room. It never waits, so a worker may
  // call it.
  void offer(const std::shared_ptr<Work>& work, size_t part, size_t times) noexcept {
    for (; times != 0; --times) {
      if (Task task{work, part}; !tasks_.try_push(task, /*quiet=*/true)) break;
    }
    wake();
  }
  void wake() { tasks_.wake(); }

  // An estimate of the workers that have nothing to do.
  size_t idle() const { return tasks_.idle_consumers(); }

  // Lets running parts finish and drops the queued ones. Does not wait.
  void close() { tasks_.close(); }
  bool closed() const { return tasks_.closed(); }

  // Calls close(), and joins the threads.
  void stop();

 private:
  struct Task {
    std::shared_ptr<Work> work;
    size_t part;
  };

  Ring<Task> tasks_;
  std::vector<std::thread> threads_;
};

}  // namespace fastread
