// The coefficients of a crop, a row of MCUs at a time.
//
// Rows that no earlier decoding of the file has reached are read in one stream, from the last known
// entry point, and get entry points on the way. In other rows only the stretches that touch the
// crop are decoded. So every code that is skipped has been found valid before, and a damaged file
// fails with and without entry points alike.
#pragma once

#include "image/huffman/band.h"

namespace fastread::huffman {

// Owned by a Decompressor, and used by its thread. Anything irregular throws IrregularScan.
class CoefficientRows {
 public:
  // With no store, no entry points are used.
  CoefficientRows(const JpegKernels& kernels, EntryPointStore* store)
      : kernels_(&kernels), store_(store) {}

  // `data` is what follows the scan's header in `file`. The rest is as for Scan::start.
  void start(Bytes file, Bytes data, std::span<const BlockCoding> codings, size_t restart_interval,
             const Window& window, Arena& arena);

  const Window& window() const { return window_; }

  // The blocks of the window's MCUs in that row, in the scan's order. They last until the next
  // call, whose row must be a later one.
  const DctBlock* row(size_t number);

  // Gives any new entry points to the store.
  void finish();

 private:
  void jump_toward(size_t mcu);
  void decode_to(size_t mcu, DctBlock* blocks);
  void note_entry_point();

  const JpegKernels* kernels_;
  EntryPointStore* store_;
  Scan scan_;
  Band band_;
  Window window_;
  std::span<DctBlock> row_;
  bool in_lanes_ = false;

  bool uses_points_ = false;
  Bytes file_;
  Fingerprint content_;
  std::vector<EntryPoint> points_;
  EntryCursor cursor_;     // Among the recalled points.
  size_t known_mcus_ = 0;  // Those that the recalled points cover.
  size_t first_new_point_ = 0;
  size_t stretch_cost_ = 0;
};

}  // namespace fastread::huffman
