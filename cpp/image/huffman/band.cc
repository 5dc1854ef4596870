#include "image/huffman/band.h"

#include <algorithm>
#include <numeric>

namespace fastread::huffman {
namespace {

// More blocks would leave a cache of 1 MiB, and fewer would leave lanes idle.
constexpr size_t kBandBlocks = 6000;
constexpr size_t kLeastStretches = 12;  // With fewer, one stream is faster.

}  // namespace

bool Band::start(const Scan& scan, const JpegKernels& kernels, Arena& arena) {
  scan_ = &scan;
  kernels_ = &kernels;
  arena_ = &arena;
  blocks_ = {};
  row_starts_.clear();
  if (kernels.decode_stretches == nullptr) return false;

  std::array<const Table*, LaneTables::kMostTables> added{};
  size_t symbols = 0;
  const std::span codings = scan.codings();
  for (size_t block = 0; block < codings.size(); ++block) {
    for (const bool dc : {true, false}) {
      const Table* const table = dc ? codings[block].dc : codings[block].ac;
      size_t number = 0;
      while (number < added.size() && added[number] != nullptr && added[number] != table) ++number;
      if (number == added.size()) return false;
      if (added[number] == nullptr && !add_table(*table, dc, number, symbols)) return false;
      added[number] = table;
      const size_t state = block + (dc ? 0 : LaneTables::kInAc);
      tables_.table_of_state[state] = static_cast<uint16_t>(number);
      tables_.state_after_block[state] = static_cast<uint16_t>((block + 1) % codings.size());
      tables_.limits[0][state] = static_cast<uint16_t>(table->end(8));
    }
  }
  return true;
}

bool Band::add_table(const Table& table, bool dc, size_t number, size_t& symbols) {
  const Codes& codes = table.codes();
  const size_t count = std::accumulate(codes.counts.begin(), codes.counts.end(), size_t{0});
  if (symbols + count > tables_.symbols.size() || table.end(16) > UINT16_MAX) return false;
  for (size_t length = 1; length <= 16; ++length) {
    size_t node = number;
    size_t passed = 0;  // The lengths that the search has left behind.
    for (size_t round = 0; round < LaneTables::kRounds; ++round) {
      const size_t middle = passed + (size_t{8} >> round);
      if (round != 0) tables_.limits[round][node] = static_cast<uint16_t>(table.end(middle));
      if (length > middle) {
        node += size_t{4} << round;
        passed = middle;
      }
    }
    tables_.shifts[node] = static_cast<uint8_t>(16 - length);
    tables_.offsets[node] = static_cast<uint16_t>(symbols + table.offset(length));
  }
  for (const uint8_t symbol : std::span(codes.symbols).first(count)) {
    if (symbol % 16 == 15) return false;  // No 8-bit picture has such a value.
    const bool ends_block = !dc && symbol % 16 == 0 && symbol != kSixteenZeros;
    tables_.symbols[symbols++] = static_cast<uint8_t>(ends_block ? 1 : symbol + 1);
  }
  return true;
}

bool Band::decode(const Window& window, size_t first_row, size_t end_row, EntryCursor points) {
  const size_t per_mcu = scan_->codings().size();
  const size_t rows = end_row - first_row;
  end_row = first_row + ceil_div(rows, ceil_div(rows * window.columns * per_mcu, kBandBlocks));
  first_row_ = first_row;
  row_starts_.clear();
  points_.clear();
  bits_.clear();
  firsts_.clear();
  ends_.clear();

  size_t end = 1;  // Of the blocks so far, of which block 0 is the kernel's.
  for (size_t row = first_row; row < end_row && end < 2 * kBandBlocks; ++row) {
    const size_t first = window.first_mcu(row);
    const size_t last = first + window.columns;
    for (size_t mcu = first; mcu < last;) {
      points.move_to(mcu);
      if (points_.empty() || points_.back() != points.point) {
        points_.push_back(points.point);
        bits_.push_back(points.point->bit);
        firsts_.push_back(static_cast<uint16_t>(end));
        ends_.emplace_back();
      }
      if (mcu == first) row_starts_.push_back(firsts_.back() + (first - points.mcu) * per_mcu);
      mcu = std::min(last, points.mcu + points.point->mcus);
      end = firsts_.back() + (mcu - points.mcu) * per_mcu;
      if (end > UINT16_MAX) {
        row_starts_.clear();
        return false;
      }
      ends_.back() = static_cast<uint16_t>(end);
    }
  }
  const size_t count = points_.size();
  if (count < kLeastStretches) {
    row_starts_.clear();
    return false;
  }

  bits_.resize(count + Stretches::kPadding);
  firsts_.resize(count + Stretches::kPadding);
  ends_.resize(count + Stretches::kPadding);
  if (blocks_.size() < end) blocks_ = arena_->take<DctBlock>(end + end / 4);
  std::memset(blocks_.data(), 0, end * sizeof(DctBlock));
  kernels_->decode_stretches(tables_, {bits_.data(), firsts_.data(), ends_.data(), count},
                             scan_->bytes(), blocks_.data());
  for (size_t stretch = 0; stretch < count; ++stretch) add_up_dc(stretch);
  return true;
}

void Band::add_up_dc(size_t stretch) {
  std::array dc = points_[stretch]->dc;
  const std::span codings = scan_->codings();
  for (size_t block = firsts_[stretch]; block < ends_[stretch];) {
    for (const BlockCoding& coding : codings) {
      int16_t& own = blocks_[block++][0];
      own = dc[coding.component] = static_cast<int16_t>(dc[coding.component] + own);
    }
  }
}

}  // namespace fastread::huffman
