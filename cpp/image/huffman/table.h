// A JPEG's Huffman table, arranged so that one lookup decodes up to two coefficients.
#pragma once

#include <array>
#include <exception>

#include "base/bytes.h"

namespace fastread::huffman {

// Thrown for anything but a faultless scan. The image is then decoded again by libjpeg alone, which
// decides whether it is damaged.
struct IrregularScan : std::exception {};

// A Huffman table as a DHT segment gives it.
struct Codes {
  std::array<uint8_t, 16> counts{};  // The number of codes of each length, from 1 bit on.
  std::array<uint8_t, 256> symbols{};
  bool operator==(const Codes&) const = default;
};

// One entry of a lookup table: the one or two coefficients that the next bits of a scan encode. A
// single coefficient counts as both the first and the last.
//
// A "window" is a word with the scan's next bits at its top. A coefficient's value is the window
// down to the coefficient's end, plus a bias that cancels the codes, modulo 2^16.
class Step {
 public:
  // The empty step, for a code that is longer than the table's index.
  Step() = default;
  Step(uint64_t bits, uint64_t advance, uint16_t bias)
      : word_(bits | advance * 0x01010000 | (64 - bits) << 8 |
              bias * uint64_t{0x0001000100000000}) {}
  // The pair of this step, whose bits are `prefix`, and `second`. Both must be single coefficients.
  Step then(uint64_t prefix, Step second) const {
    Step pair;
    pair.word_ =
        (word_ << 16 >> 16) + (second.word_ & 0xffff0000ff0000ff) - (prefix << second.bits() << 48);
    return pair;
  }

  size_t bits() const { return word_ & 0xff; }
  size_t first_bits() const { return 64 - (word_ >> 8 & 0xff); }
  // How far the first coefficient, and the whole step, move along the zigzag.
  size_t first_advance() const { return word_ >> 16 & 0xff; }
  size_t advance() const { return static_cast<uint32_t>(word_) >> 24; }
  int16_t first_value(uint64_t window) const {
    return static_cast<int16_t>((window >> (word_ >> 8) % 64) + (word_ >> 32));
  }
  int16_t value(uint64_t window) const {
    return static_cast<int16_t>((window >> -word_ % 64) + (word_ >> 48));
  }

 private:
  uint64_t word_ = 0;
};

// The advance of an end-of-block code. It is large enough to be told from a run that overshoots.
inline constexpr uint8_t kEndOfBlock = 128;

// The symbol for a run of 16 zeros. Any other AC symbol with a size of 0 ends the block.
inline constexpr uint8_t kSixteenZeros = 0xf0;

// Owned by a Decompressor, and used by its thread.
class Table {
 public:
  static constexpr unsigned kBits = 10;

  // Builds the table, unless it already has these codes. Returns false if they are not a prefix
  // code.
  bool set(const Codes& codes, bool dc);

  const Codes& codes() const { return codes_; }
  // The first 16-bit value past the codes of up to `length` bits, and what to add to a code of that
  // length to get the index of its symbol.
  uint32_t end(size_t length) const { return ends_[length]; }
  uint32_t offset(size_t length) const { return offsets_[length]; }

  Step step(uint64_t window) const { return steps_[window >> (64 - kBits)]; }
  // Decodes one coefficient, for a window whose step() is empty. Throws IrregularScan if no code
  // matches.
  Step long_step(uint64_t window) const;

 private:
  bool build();
  Step single(uint32_t code, unsigned length, uint8_t symbol, bool positive) const;
  void add_pairs(std::span<const uint8_t> deciding_bits);

  std::array<Step, size_t{1} << kBits> steps_;
  std::array<uint32_t, 17> ends_{};
  std::array<uint32_t, 17> offsets_{};
  Codes codes_;
  bool dc_ = false;
  bool usable_ = false;
};

}  // namespace fastread::huffman
