// Which tokens lie in which pack. Users rely on that, so it never changes: see docs/formats.md.
#pragma once

#include "pack/lengths.h"

namespace fastread {

struct PackOptions {
  static constexpr uint32_t kLongestPack = 1 << 24;

  uint32_t length;
  bool split;
  bool has_separator;
  uint64_t seed;

  // How many tokens a document adds to the packs. A bad one adds none.
  uint32_t tokens_of(uint32_t document_length) const {
    return document_length == Lengths::kUnreadable ? 0 : document_length + (has_separator ? 1 : 0);
  }
};

// One segment of a pack: some consecutive tokens of a document, which its separator ends.
struct Piece {
  uint32_t document;
  uint32_t first;
  uint32_t count;
};

// A PackSource owns it. Immutable.
class Packing {
 public:
  virtual ~Packing() = default;

  virtual uint64_t rows() const = 0;
  // Appends the row's pieces. If the cache is overwritten under the process, this throws
  // std::out_of_range or gives other pieces, but never more tokens than a pack holds.
  virtual void add_pieces(uint64_t row, std::vector<Piece>& out) const = 0;
};

// Both take their tables from the cache, or else work them out and cache them. Neither has a row
// for a bad document.
std::unique_ptr<Packing> split_packing(const Lengths& lengths, const PackOptions& options,
                                       const Poll& poll);
std::unique_ptr<Packing> whole_packing(const Lengths& lengths, const PackOptions& options,
                                       const Poll& poll);

// For a position that was read from the cache.
template <typename Number>
Number checked_at(std::span<const Number> numbers, uint64_t position) {
  if (position >= numbers.size()) throw std::out_of_range("a cached table is damaged");
  return numbers[position];
}

}  // namespace fastread
