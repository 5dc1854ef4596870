// Vector code for the stages of JPEG decoding. It gives the same bits as libjpeg-turbo. Kernels
// keep no state, so any thread may call them.
#pragma once

#include "kernels/kernels.h"

namespace fastread {

// The coefficients of 8 by 8 samples, in natural rather than zigzag order.
using DctBlock = int16_t[64];  // NOLINT(modernize-avoid-c-arrays): it is libjpeg's JBLOCK.

// Maps a position on the zigzag to an index in the block. Any position past the end maps to the DC
// coefficient.
inline constexpr auto kNaturalOrder = [] {
  std::array<uint8_t, 256> order{};
  for (size_t sum = 0, place = 0; sum < 15; ++sum) {
    for (size_t i = 0; i <= sum; ++i) {
      const size_t row = sum % 2 == 1 ? i : sum - i;
      if (row < 8 && sum - row < 8) order[place++] = static_cast<uint8_t>(8 * row + sum - row);
    }
  }
  return order;
}();

// Blocks that lie side by side in a picture. In memory, block i is first[i / 2 * pair + i % 2 *
// second].
struct BlockRun {
  const DctBlock* first;
  size_t second;
  size_t pair;
  size_t count;
};

// Up to four Huffman tables, small enough to be looked up in vector registers.
//
// A lane's "state" is its block's number within the MCU, plus kInAc once it has read the DC
// coefficient. The length of a code is found by bisection. A "node" of that search starts as the
// table's number, and gains 4 << round in each round that finds the code to be longer.
struct alignas(64) LaneTables {
  static constexpr size_t kMostTables = 4;
  static constexpr uint16_t kInAc = 16;
  static constexpr size_t kRounds = 4;

  std::array<uint16_t, 32> table_of_state;
  std::array<uint16_t, 32> state_after_block;
  // The least 16 bits that start a longer code. Round 0 is indexed by state, and the others by
  // node.
  std::array<std::array<uint16_t, 32>, kRounds> limits;
  // By final node: 16 minus the length, and what to add to the code to get its index in `symbols`.
  std::array<uint8_t, 64> shifts;
  std::array<uint16_t, 64> offsets;
  // Each is the file's symbol plus 1: the run of zeros times 16, plus the value's size, plus 1.
  std::array<uint8_t, 384> symbols;
};

// Runs of whole MCUs that can each be decoded without the others. Stretch i starts at bits[i] of
// the scan, and fills blocks [firsts[i], ends[i]). Each array goes on with kPadding zeros.
struct Stretches {
  static constexpr size_t kPadding = 32;
  const uint32_t* bits;
  const uint16_t* firsts;
  const uint16_t* ends;
  size_t count;
};

// A kernel that the instruction set lacks is null. The three that make pixels come together.
struct JpegKernels {
  // The most bytes that a kernel reads or writes past the end of a row of samples.
  static constexpr size_t kOverrun = 192;

  // Copies scan data without its stuffed zeros, and drops what it has read from `in`. It stops
  // somewhere before the first marker, and writes no further than it may read. Returns the end of
  // the copy.
  uint8_t* (*unstuff)(Bytes& in, uint8_t* out) = nullptr;

  // Decodes many stretches at once, into blocks that are all zeros. Each DC coefficient is left as
  // the difference from the last. Block 0 is scratch memory. `scan` has no stuffed zeros, and 8
  // readable bytes follow it. Invalid codes are not noticed, but no other block is written.
  void (*decode_stretches)(const LaneTables& tables, const Stretches& stretches, Bytes scan,
                           DctBlock* blocks) = nullptr;

  // libjpeg's accurate integer IDCT, which gives 8 rows of samples. Returns false for coefficients
  // too large for any picture, on which libjpeg's own versions overflow and disagree.
  bool (*inverse_dct)(const BlockRun& blocks, const uint16_t* quantizers, uint8_t* out,
                      size_t stride) = nullptr;

  // Doubles `count` chroma samples with a triangle filter, from three parts of the `near` row and
  // one of the `far`. It reads one sample before each row, and one after. Even and odd results have
  // `rounding` sixteenths added.
  void (*double_chroma)(const uint8_t* near, const uint8_t* far, size_t count,
                        std::array<int16_t, 2> rounding, uint8_t* out) = nullptr;

  // Turns rows of Y, Cb and Cr into `count` interleaved pixels.
  void (*rgb_from_ycbcr)(std::array<const uint8_t*, 3> in, size_t count, uint8_t* out) = nullptr;
};

const JpegKernels& jpeg_kernels(const Kernels& set = kernels());

}  // namespace fastread
