// One batch being made, in parts that different threads can take.
#pragma once

#include <atomic>
#include <exception>
#include <mutex>

#include "pipeline/reader.h"
#include "pipeline/rows.h"
#include "pipeline/stats.h"

namespace fastread {

// All of it outlives the assemblies that use it.
struct AssemblyContext {
  const Reader& reader;
  const FileSet& files;
  BufferPool& pool;
  Stats& stats;
  size_t threads;
};

// Neither the batch nor its error depends on how it is split, or on the order of the parts.
class Assembly {
 public:
  Assembly(const AssemblyContext& context, std::unique_ptr<Rows> rows);

  size_t parts() const { return parts_.size(); }
  // About how many bytes the batch takes to read or to hold, whichever is more.
  uint64_t weight() const { return weight_; }

  // Each part must be run once. Returns true from the call that completes the batch.
  bool run(size_t part) noexcept;
  bool done() const { return done_.load(); }

  // Once done. Throws the error of the first bad row, if there is one.
  Batch take();

 private:
  struct alignas(kCacheLine) Part {
    std::vector<Staging> staging;  // For each column.
    StringArena strings;
    uint64_t record_bytes = 0;
    std::exception_ptr error;
  };

  bool begin_once(Workspace& space);
  void begin(Workspace& space);
  void add_rows(size_t begin, size_t end, Part& part, Workspace& space, bool singly = false);
  void finish();
  std::span<Tensor> outputs_of(const Reader::Entry& entry);

  const AssemblyContext& context_;
  std::unique_ptr<Rows> rows_;
  uint64_t weight_;
  std::vector<Part> parts_;
  Batch batch_;
  std::mutex begin_mutex_;
  bool begun_ = false;
  std::exception_ptr error_;
  std::atomic<size_t> parts_left_;
  std::atomic<bool> done_{false};
};

// Makes one batch with no pipeline, and waits for it.
Batch assemble_now(const Reader& reader, std::unique_ptr<Rows> rows, Stats& stats, size_t threads,
                   const Poll& poll);

}  // namespace fastread
