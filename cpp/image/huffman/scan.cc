#include "image/huffman/scan.h"

#include <algorithm>
#include <utility>

namespace fastread::huffman {
namespace {

constexpr size_t kSlack = Scan::kMostBlocks * 64 * 4 + 64;  // More bytes than one MCU can take.
constexpr uint8_t kFirstRestartMarker = 0xd0;

// The bits from `position` on, at the top of a word. At least 57 of them are valid.
uint64_t window_at(const uint8_t* bytes, size_t position) {
  return __builtin_bswap64(load<uint64_t>(bytes + position / 8)) << position % 8;
}

// Copies `data` without its stuffed zeros, and leaves it at the first marker. If there is none, it
// is left empty.
uint8_t* copy_to_marker(Bytes& data, uint8_t* out, const JpegKernels& kernels) {
  if (kernels.unstuff != nullptr) out = kernels.unstuff(data, out);
  for (bool stuffed = true; stuffed;) {
    const size_t run = as_text(data).find('\xff');
    if (run == std::string_view::npos || run + 1 == data.size()) {
      data = {};
      break;
    }
    stuffed = data[run + 1] == 0;
    out = std::copy_n(data.data(), run + (stuffed ? 1 : 0), out);
    data = data.subspan(run + (stuffed ? 2 : 0));
  }
  return out;
}

}  // namespace

void Scan::start(Bytes data, std::span<const BlockCoding> codings, size_t mcus,
                 size_t restart_interval, const JpegKernels& kernels, Arena& arena) {
  blocks_ = codings.size();
  std::ranges::copy(codings, codings_.begin());
  restart_interval_ = restart_interval != 0 ? restart_interval : mcus;
  bmi2_ = fastread::kernels().name != "portable";

  uint8_t* const first = arena.take<uint8_t>(data.size() + kSlack).data();
  uint8_t* out = first;
  const std::span ends =
      arena.take<uint32_t>(std::min(ceil_div(mcus, restart_interval_), data.size()));
  size_t intervals = 0;
  while (intervals < ends.size()) {
    out = copy_to_marker(data, out, kernels);
    if (data.empty()) break;
    ends[intervals] = static_cast<uint32_t>(8 * (out - first));
    if (data[1] != kFirstRestartMarker + intervals++ % 8) break;
    data = data.subspan(2);
  }
  std::fill_n(out, 16, 0);
  bytes_ = {first, out};
  interval_ends_ = ends.first(intervals);
  go_to(0, {});
}

void Scan::begin_interval(size_t number) {
  if (number >= interval_ends_.size()) throw IrregularScan();
  end_ = interval_ends_[number];
  next_restart_ = (number + 1) * restart_interval_;
}

bool Scan::restart() {
  if (mcu_ != next_restart_) return false;
  position_ = end_;
  last_dc_ = {};
  begin_interval(mcu_ / restart_interval_);
  return true;
}

EntryPoint Scan::here() const {
  return {static_cast<uint32_t>(position_), 0, {last_dc_[0], last_dc_[1], last_dc_[2]}};
}

void Scan::go_to(size_t mcu, const EntryPoint& point) {
  // A point with no MCUs was noted before any restart marker that follows it.
  begin_interval((point.mcus == 0 && mcu != 0 ? mcu - 1 : mcu) / restart_interval_);
  if (point.bit > end_) throw IrregularScan();
  mcu_ = mcu;
  position_ = point.bit;
  last_dc_ = {point.dc[0], point.dc[1], point.dc[2], 0};
}

// The time goes into one dependency chain: a step's bits give the next table index, which gives the
// next step. So the index is taken from the old window, while the new window is still being loaded.
// Both loads come before the step's stores, since a load may have to wait for the addresses of
// earlier stores. A store past the end of the zigzag lands on the DC coefficient, which is written
// last, so no store needs a branch.
template <bool kKeep>
[[gnu::always_inline]] inline void Scan::decode_blocks(size_t mcus, DctBlock* blocks) {
  const uint8_t* const bytes = bytes_.data();
  size_t position = position_;
  uint64_t window = window_at(bytes, position);
  const auto whole = [&](Step step, const Table& table) {
    return step.bits() != 0 ? step : table.long_step(window);
  };
  for (size_t number = 0; mcus != 0;) {
    const BlockCoding& coding = codings_[number];
    const Table& ac = *coding.ac;
    int16_t* const block = kKeep ? *blocks++ : nullptr;
    uint64_t last_window = 0;
    Step next;
    const auto move_on = [&](Step step) {
      next = ac.step(window << step.bits() % 64);
      position += step.bits();
      last_window = std::exchange(window, window_at(bytes, position));
    };

    Step step = whole(coding.dc->step(window), *coding.dc);
    move_on(step);
    int16_t& dc = last_dc_[coding.component];
    if (__builtin_add_overflow(dc, step.value(last_window), &dc)) throw IrregularScan();
    size_t place = 0;
    size_t first_place = 0;
    do {
      step = next;
      if (step.bits() == 0) [[unlikely]]
        step = ac.long_step(window);
      move_on(step);
      first_place = place + step.first_advance();
      place += step.advance();
      if (kKeep) {
        const size_t first_at = kNaturalOrder[first_place];
        const size_t at = kNaturalOrder[place];
        block[first_at] = step.first_value(last_window);
        block[at] = step.value(last_window);
      }
    } while (place < 63);
    // The first of a pair filled the block, so the second is not part of it.
    if (first_place == 63) {
      position -= step.bits() - step.first_bits();
      window = window_at(bytes, position);
    } else if (first_place / 64 == 1 || place / 64 == 1) {
      throw IrregularScan();
    }
    if (kKeep) block[0] = dc;
    if (++number == blocks_) {
      if (position > end_) throw IrregularScan();
      number = 0;
      --mcus;
    }
  }
  position_ = position;
}

void Scan::decode_portably(size_t mcus, DctBlock* blocks) {
  blocks != nullptr ? decode_blocks<true>(mcus, blocks) : decode_blocks<false>(mcus, nullptr);
}

#ifdef __x86_64__
[[gnu::target("bmi,bmi2,movbe"), gnu::flatten]]
#endif
void Scan::decode_with_bmi2(size_t mcus, DctBlock* blocks) {
  blocks != nullptr ? decode_blocks<true>(mcus, blocks) : decode_blocks<false>(mcus, nullptr);
}

void Scan::decode(size_t mcus, DctBlock* blocks) {
  while (mcus != 0) {
    restart();
    const size_t run = std::min(mcus, next_restart_ - mcu_);
    bmi2_ ? decode_with_bmi2(run, blocks) : decode_portably(run, blocks);
    mcu_ += run;
    mcus -= run;
    if (blocks != nullptr) blocks += run * blocks_;
  }
}

}  // namespace fastread::huffman
