// Decodes the coefficients of a baseline JPEG's one scan, a minimum coded unit (MCU) at a time.
#pragma once

#include <span>

#include "base/arena.h"
#include "image/huffman/entry_points.h"
#include "image/huffman/table.h"
#include "kernels/jpeg_kernels.h"

namespace fastread::huffman {

// How one block of each MCU is coded.
struct BlockCoding {
  const Table* dc;
  const Table* ac;
  size_t component;  // Below 4.
};

// Owned by a CoefficientRows, and used by its thread. Anything irregular throws IrregularScan.
class Scan {
 public:
  static constexpr size_t kMostBlocks = 10;
  static constexpr size_t kMostBytes = 256 * kMiB;  // So that 32 bits can number its bits.

  // `data` is what follows the scan's header. The arena's contents and the tables must last until
  // the scan ends. A restart_interval of 0 means no restart markers.
  void start(Bytes data, std::span<const BlockCoding> codings, size_t mcus, size_t restart_interval,
             const JpegKernels& kernels, Arena& arena);

  // The scan without its stuffed zeros and markers. At least 8 readable bytes follow it.
  Bytes bytes() const { return bytes_; }
  std::span<const BlockCoding> codings() const { return std::span(codings_).first(blocks_); }

  size_t next_mcu() const { return mcu_; }
  // Passes the restart marker before the next MCU, and says whether there was one.
  bool restart();
  // The entry point of the next MCU. It lacks the DC coefficient of a fourth component.
  EntryPoint here() const;
  void go_to(size_t mcu, const EntryPoint& point);

  // Decodes the next MCUs into `blocks`, which must be all zeros. With null, they are skipped.
  void decode(size_t mcus, DctBlock* blocks);

 private:
  void begin_interval(size_t number);
  template <bool kKeep>
  void decode_blocks(size_t mcus, DctBlock* blocks);
  void decode_portably(size_t mcus, DctBlock* blocks);
  void decode_with_bmi2(size_t mcus, DctBlock* blocks);

  Bytes bytes_;
  std::span<uint32_t> interval_ends_;  // These, position_ and end_ count bits of bytes_.
  size_t position_ = 0;
  size_t end_ = 0;  // Of this restart interval.
  std::array<BlockCoding, kMostBlocks> codings_{};
  size_t blocks_ = 0;
  std::array<int16_t, 4> last_dc_{};
  size_t mcu_ = 0;
  size_t restart_interval_ = 0;
  size_t next_restart_ = 0;  // The MCU that follows the next restart marker.
  bool bmi2_ = false;
};

}  // namespace fastread::huffman
