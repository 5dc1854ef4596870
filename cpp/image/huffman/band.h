// Decodes several rows of a window at once, with one stretch of the scan in each vector lane.
#pragma once

#include "image/huffman/scan.h"
#include "image/huffman/window.h"

namespace fastread::huffman {

// Owned by a CoefficientRows, and used by its thread.
class Band {
 public:
  // Returns false if the kernels or the scan's tables do not allow lanes. The scan, the kernels and
  // the arena must last until the next call.
  bool start(const Scan& scan, const JpegKernels& kernels, Arena& arena);

  // Decodes from `first_row` on, as many rows before `end_row` as suit the CPU's cache. `points`
  // must cover those rows. Returns false, having decoded nothing, if one stream would be faster.
  bool decode(const Window& window, size_t first_row, size_t end_row, EntryCursor points);

  // The window's blocks of that row, or null if the band does not have it.
  const DctBlock* row(size_t number) const {
    return number - first_row_ < row_starts_.size() ? &blocks_[row_starts_[number - first_row_]]
                                                    : nullptr;
  }

 private:
  bool add_table(const Table& table, bool dc, size_t number, size_t& symbols);
  void add_up_dc(size_t stretch);

  LaneTables tables_{};
  const Scan* scan_ = nullptr;
  const JpegKernels* kernels_ = nullptr;
  Arena* arena_ = nullptr;
  std::span<DctBlock> blocks_;
  size_t first_row_ = 0;
  std::vector<size_t> row_starts_;
  // For each stretch of the band. The last three are the arrays of a Stretches.
  std::vector<const EntryPoint*> points_;
  std::vector<uint32_t> bits_;
  std::vector<uint16_t> firsts_;
  std::vector<uint16_t> ends_;
};

}  // namespace fastread::huffman
