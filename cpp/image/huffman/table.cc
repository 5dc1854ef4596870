#include "image/huffman/table.h"

#include <algorithm>

namespace fastread::huffman {
namespace {

unsigned size_of(uint8_t symbol) { return symbol & 15U; }

}  // namespace

bool Table::set(const Codes& codes, bool dc) {
  if (usable_ && dc == dc_ && codes == codes_) return true;
  codes_ = codes;
  dc_ = dc;
  return usable_ = build();
}

// The step for one coefficient. A value's first bit is its sign. If the sign is 0, the value is its
// bits minus the largest number of that many bits.
Step Table::single(uint32_t code, unsigned length, uint8_t symbol, bool positive) const {
  const unsigned size = size_of(symbol);
  const bool ends = !dc_ && size == 0 && symbol != kSixteenZeros;
  const auto advance = static_cast<uint8_t>(ends ? kEndOfBlock : (symbol >> 4) + 1);
  const auto bias = static_cast<uint16_t>((positive ? 0 : 1 - (1U << size)) - (code << size));
  return {length + size, advance, bias};
}

bool Table::build() {
  steps_.fill({});
  // For each index: the bits of its code and its sign.
  std::array<uint8_t, size_t{1} << kBits> deciding_bits;
  deciding_bits.fill(kBits);
  uint32_t code = 0;
  uint32_t number = 0;
  for (unsigned length = 1; length <= 16; ++length, code *= 2) {
    const uint32_t end = code + codes_.counts[length - 1];
    offsets_[length] = number - code;
    ends_[length] = end << (16 - length);
    if (end > 1U << length || end + offsets_[length] > codes_.symbols.size()) return false;
    for (; code < end; ++code, ++number) {
      const uint8_t symbol = codes_.symbols[number];
      const unsigned signs = size_of(symbol) != 0 ? 1 : 0;
      for (uint32_t sign = 0; length + signs <= kBits && sign <= signs; ++sign) {
        const unsigned spare = kBits - length - signs;
        const size_t first = (code << signs | sign) << spare;
        std::fill_n(&steps_[first], 1U << spare, single(code, length, symbol, sign != 0));
        std::fill_n(&deciding_bits[first], 1U << spare, length + signs);
      }
    }
  }
  if (!dc_) add_pairs(deciding_bits);
  return true;
}

// A second coefficient is known once its code and its sign lie within the index.
void Table::add_pairs(std::span<const uint8_t> deciding_bits) {
  const std::array singles = steps_;
  for (size_t index = 0; index < singles.size();) {
    const Step first = singles[index];
    if (first.bits() == 0 || first.bits() >= kBits || first.advance() == kEndOfBlock) {
      ++index;
      continue;
    }
    const size_t spare = kBits - first.bits();
    const size_t prefix = index >> spare;
    for (size_t rest = 0; rest < singles.size(); rest += size_t{1} << first.bits(), ++index) {
      if (deciding_bits[rest] <= spare) steps_[index] = first.then(prefix, singles[rest]);
    }
  }
}

Step Table::long_step(uint64_t window) const {
  unsigned length = kBits;
  for (unsigned each = kBits; each <= 16; ++each) length += window >> 48 >= ends_[each] ? 1U : 0U;
  if (length > 16) throw IrregularScan();
  const auto code = static_cast<uint32_t>(window >> (64 - length));
  return single(code, length, codes_.symbols[(code + offsets_[length]) & 255],
                window << length >> 63 != 0);
}

}  // namespace fastread::huffman
