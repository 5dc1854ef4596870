// Places from which a JPEG's scan can be decoded without all that comes before them, and the store
// that keeps them from one epoch to the next.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "base/shared_table.h"

namespace fastread::huffman {

// The start of a stretch, which is a run of whole MCUs within one restart interval. A file's entry
// points follow each other from its first MCU. The last has no MCUs, and marks how far the file has
// been decoded.
struct EntryPoint {
  uint32_t bit = 0;  // In the scan without its stuffed zeros and markers.
  uint16_t mcus = 0;
  std::array<int16_t, 3> dc{};  // Each component's DC coefficient before the stretch.
};

// One of a file's entry points, with the number of its first MCU.
struct EntryCursor {
  const EntryPoint* point = nullptr;
  size_t mcu = 0;

  // Goes forward to the last point that is not past `target`.
  void move_to(size_t target) {
    while (point->mcus != 0 && mcu + point->mcus <= target) mcu += point++->mcus;
  }
};

// Entry points by the content of their file, so a changed file never meets those of its old self.
// Nothing is evicted, since a shuffle would defeat that. Any threads and processes may use it.
class EntryPointStore {
 public:
  explicit EntryPointStore(SharedMemory memory) : table_(std::move(memory)) {}

  // Replaces `out` with the file's entry points, and returns the number of MCUs that they cover. An
  // unknown file has one point, at its start.
  size_t recall(Fingerprint file, std::vector<EntryPoint>& out) const;
  // Adds the points that go on from `first_mcu`, where those that were recalled ended, if they fit.
  void remember(Fingerprint file, size_t first_mcu, std::span<const EntryPoint> points);

  size_t bytes() const { return table_.used(); }

 private:
  SharedTable table_;
};

// The size that FASTREAD_ENTRY_POINT_BYTES gives the store. A bad value throws
// std::invalid_argument.
uint64_t entry_point_bytes();

// The store of this process, which it shares with its job's other ranks on the machine. It is null
// if its size is too small, if the system refuses that memory, or if the build has no fingerprints.
EntryPointStore* process_entry_points();

}  // namespace fastread::huffman
