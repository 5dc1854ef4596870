// Making one batch from its rows, in parts that different threads can take.
#pragma once

#include <atomic>
#include <mutex>

#include "loader/part_writer.h"

namespace fastread {

// Neither the batch nor its errors depend on how it is split, or on the order in which parts run.
// Any threads may call run() and help() at once. Once done(), the batch belongs to one consumer.
class Assembly {
 public:
  // Asks for up to that many calls of help() on other threads. None has to come. Must not throw.
  using Recruit = std::function<void(size_t helpers)>;

  Assembly(const AssemblyContext& context, std::shared_ptr<const Rows> rows);

  size_t parts() const { return parts_.size() - 1; }
  // About how many bytes the batch takes to read or to hold, whichever is more.
  uint64_t weight() const { return weight_; }

  // Each part must be run once. The last to end starts the stage, if there is one. Of all calls of
  // run() and help(), the one that completes the batch returns true.
  bool run(size_t part, const Recruit& recruit = {}) noexcept;
  // Runs pieces of the stage until none is left. A recruit may call it even after done().
  bool help() noexcept;
  bool done() const { return done_.load(); }
  // Frees the rows and the parts. The thread that completed the batch may call this even while the
  // consumer takes it.
  void release_inputs() noexcept;

  // The memory of the finished batch, even after it has been taken.
  uint64_t output_bytes() const { return output_bytes_; }
  // The finished batch, or null if it has an error.
  Batch* peek() { return error_ ? nullptr : &batch_; }
  // Moves the finished batch out, or throws the first error that was not skipped or replaced.
  Batch take();

 private:
  // Shapes the batch if no other part has. False if that has failed.
  bool begin_once();
  void finish();

  const AssemblyContext& context_;
  std::shared_ptr<const Rows> rows_;
  uint64_t weight_;
  // parts_[0] is for PartWriter::begin(), which may add the first rows.
  std::vector<Part> parts_;
  PendingBatch pending_;
  std::mutex begin_mutex_;
  bool begun_ = false;
  size_t rows_begun_with_ = 0;

  Batch batch_;
  uint64_t output_bytes_ = 0;
  std::exception_ptr error_;
  std::atomic<size_t> parts_left_;
  StageWork stage_;
  std::atomic<size_t> pieces_begun_{0};
  std::atomic<size_t> pieces_ended_{0};
  std::atomic<bool> done_{false};
};

// Makes one batch with no pipeline, and waits for it.
Batch assemble_now(const Reader& reader, std::shared_ptr<const Rows> rows, Stats& stats,
                   const AssemblyOptions& options, const Poll& poll);

}  // namespace fastread
