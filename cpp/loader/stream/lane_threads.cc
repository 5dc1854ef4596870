#include "loader/stream/lane_threads.h"

#include "loader/stream/lane.h"

namespace fastread {
namespace {

// The kernel's read-ahead hides the wait of many reads, so one wait outweighs several of those.
constexpr int kSuspicionOfWait = 4;
constexpr int kSuspicionOfSlowStorage = 8;
constexpr int kFilesOfFastStorage = 4;

class LaneTask final : public Work {
 public:
  LaneTask(std::shared_ptr<Lane> lane, bool on_worker)
      : lane_(std::move(lane)), on_worker_(on_worker) {}

  void run(size_t /*part*/) noexcept override { lane_->read(on_worker_); }

 private:
  std::shared_ptr<Lane> lane_;
  bool on_worker_;
};

}  // namespace

LaneThreads::LaneThreads(Workers& workers, size_t io_threads, bool remote)
    : workers_(workers), io_threads_(io_threads), remote_(remote) {
  if (remote) start_io_threads();
}

void LaneThreads::queue(const std::shared_ptr<Lane>& lane, size_t tasks) {
  Workers* io = this->io();
  (io != nullptr ? *io : workers_).queue(std::make_shared<LaneTask>(lane, io == nullptr), tasks);
}

void LaneThreads::wake() {
  workers_.wake();
  if (Workers* io = started_) io->wake();
}

bool LaneThreads::hand_over(Lane& lane) noexcept {
  Workers* io = this->io();
  if (io == nullptr) return false;
  try {
    io->queue(std::make_shared<LaneTask>(lane.shared_from_this(), false), 1);
  } catch (const std::exception&) {
    return false;
  }
  io->wake();
  return true;
}

size_t LaneThreads::idle(bool computes) const {
  const Workers* io = this->io();
  if (io == nullptr) return workers_.idle();
  const size_t idle = io->idle();
  if (!computes || remote_) return idle;
  // There is a worker for each core, and each busy I/O thread takes the core of an idle one.
  const size_t busy = io_threads_ - std::min<size_t>(idle, io_threads_);
  const size_t cores = workers_.idle();
  return std::min(idle, cores - std::min(busy, cores));
}

void LaneThreads::note_chunk(bool waited, bool certain) noexcept {
  if (slow_) return;
  if (!waited) {
    if (suspicion_ > 0) --suspicion_;
    return;
  }
  suspicion_ += kSuspicionOfWait;
  if (!certain && suspicion_ < kSuspicionOfSlowStorage) return;
  try {
    start_io_threads();
  } catch (const std::exception&) {
    io_threads_ = 0;  // The system refuses more threads, so the workers go on reading.
  }
  suspicion_ = files_without_wait_ = 0;
  slow_ = true;
}

void LaneThreads::note_finished_file(bool waited) {
  if (!slow_) return;
  if (waited) {
    files_without_wait_ = 0;
  } else if (++files_without_wait_ >= kFilesOfFastStorage) {
    slow_ = false;
  }
}

void LaneThreads::stop() {
  if (io_) io_->stop();
}

void LaneThreads::start_io_threads() {
  const std::scoped_lock lock(starting_);
  if (io_ || io_threads_ == 0) return;
  io_ = std::make_unique<Workers>(io_threads_, "fastread-read");
  started_ = io_.get();
}

}  // namespace fastread
