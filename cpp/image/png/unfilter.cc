#include "image/png/unfilter.h"

#include <algorithm>
#include <utility>

#include "image/png/compiled_for.h"

namespace fastread {
namespace {

constexpr size_t kLanes = Unfilter::kBandRows;

// One byte of each row of a band. The top row is in the last lane.
using Lanes = uint8_t __attribute__((vector_size(kLanes)));
using Square = std::array<Lanes, kLanes>;

// Lane i of the result is lane kPick(i) of `a` and `b`, end to end.
template <auto kPick, size_t... kLane>
Lanes shuffled(Lanes a, Lanes b, std::index_sequence<kLane...>) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, kPick(kLane)...);
#else
  return __builtin_shuffle(a, b, Lanes{kPick(kLane)...});
#endif
}
template <auto kPick>
Lanes shuffled(Lanes a, Lanes b) {
  return shuffled<kPick>(a, b, std::make_index_sequence<kLanes>());
}

constexpr uint8_t low_halves(size_t i) { return static_cast<uint8_t>(i / 2 + i % 2 * kLanes); }
constexpr uint8_t high_halves(size_t i) { return low_halves(i + kLanes); }
constexpr uint8_t next_lane(size_t i) { return static_cast<uint8_t>(i + 1); }

Square interleaved(const Square& in) {
  Square out;
#pragma GCC unroll 8
  for (size_t i = 0; i < kLanes / 2; ++i) {
    out[2 * i] = shuffled<low_halves>(in[i], in[i + kLanes / 2]);
    out[2 * i + 1] = shuffled<high_halves>(in[i], in[i + kLanes / 2]);
  }
  return out;
}

Square transposed(const Square& in) {
  return interleaved(interleaved(interleaved(interleaved(in))));
}

Lanes lesser(Lanes a, Lanes b) { return a < b ? a : b; }
Lanes greater(Lanes a, Lanes b) { return a > b ? a : b; }

// What each lane's filter predicts. None, Sub and Up are Paeth with some of the neighbours as zero.
class Predictor {
 public:
  explicit Predictor(Lanes filters)
      : uses_left_(where(filters != Unfilter::kNone && filters != Unfilter::kUp)),
        uses_up_(where(filters >= Unfilter::kUp)),
        uses_corner_(where(filters == Unfilter::kPaeth)),
        averages_(where(filters == Unfilter::kAverage)) {}

  // Paeth takes the neighbour that is nearest to left + up - corner. With the corner clamped
  // between the other two, that sum is `low + to_high`, so nothing needs more than 8 bits.
  Lanes operator()(Lanes left, Lanes up, Lanes corner) const {
    const Lanes low = lesser(left & uses_left_, up & uses_up_);
    const Lanes high = greater(left & uses_left_, up & uses_up_);
    const Lanes middle = lesser(greater(corner & uses_corner_, low), high);
    const Lanes to_high = high - middle;
    const Lanes to_low = middle - low;
    const Lanes paeth = to_high <= to_low >> 1 ? low : to_low <= to_high >> 1 ? high : middle;
    // For Average, `middle` is `low` and `paeth` is `high`.
    return paeth - ((to_high - (to_high >> 1)) & averages_);
  }

 private:
  static Lanes where(auto condition) { return std::bit_cast<Lanes>(condition); }

  Lanes uses_left_;
  Lanes uses_up_;
  Lanes uses_corner_;
  Lanes averages_;
};

struct Band {
  uint8_t* lines;
  size_t pitch;
  size_t size;  // How much of each line to unfilter, at least.
  const uint8_t* above;
  Lanes filters;
};

// Works in place, on a square of bytes at a time.
template <size_t kPixelBytes>
void unfilter_band(const Band& band) {
  const auto [lines, pitch, size, above, filters] = band;
  const Predictor predict(filters);
  // The bytes of the last pixel, and those above them.
  std::array<Lanes, kPixelBytes> lefts{};
  std::array<Lanes, kPixelBytes> corners{};
  for (size_t x = 0; x < size; x += kLanes) {
    Square square;
#pragma GCC unroll 16
    for (size_t y = 0; y < kLanes; ++y) square[kLanes - 1 - y] = load<Lanes>(lines + y * pitch + x);
    square = transposed(square);
    Square ups;
#pragma GCC unroll 16
    for (size_t i = 0; i < kLanes; ++i) {
      const Lanes left = i < kPixelBytes ? lefts[i] : square[i - kPixelBytes];
      // SSE2 can shift lanes only if zeros come in.
      ups[i] = shuffled<next_lane>(left, Lanes{}) |
               shuffled<next_lane>(Lanes{}, load<Lanes>(above + x + i));
      square[i] += predict(left, ups[i], i < kPixelBytes ? corners[i] : ups[i - kPixelBytes]);
    }
#pragma GCC unroll 8
    for (size_t i = 0; i < kPixelBytes; ++i) {
      lefts[i] = square[kLanes - kPixelBytes + i];
      corners[i] = ups[kLanes - kPixelBytes + i];
    }
    square = transposed(square);
#pragma GCC unroll 16
    for (size_t y = 0; y < kLanes; ++y) store(lines + y * pitch + x, square[kLanes - 1 - y]);
  }
}

template <size_t... kPixelBytes>
void unfilter_with_any_of(size_t pixel_bytes, const Band& band, const Kernels& set) {
  run_compiled_for(set, [&] {
    ((pixel_bytes == kPixelBytes ? unfilter_band<kPixelBytes>(band) : void()), ...);
  });
}

}  // namespace

Unfilter::Unfilter(size_t row_bytes, size_t pixel_bytes, const Kernels& set, Arena& arena)
    : row_bytes_(row_bytes),
      pixel_bytes_(pixel_bytes),
      // An odd number of cache lines spreads the lines over the cache's sets.
      pitch_((ceil_div(row_bytes + kLanes * pixel_bytes, kCacheLine) | 1) * kCacheLine),
      set_(&set) {
  const MutableBytes lines = arena.take<uint8_t>((1 + kLanes) * pitch_);
  std::ranges::fill(lines, 0);
  above_ = lines.data();
  band_ = above_ + pitch_;
}

void Unfilter::next_band(const uint8_t* filtered, size_t stride, size_t rows) {
  copy_bytes({row(kLanes - 1), row_bytes_}, above_);
  std::array<uint8_t, kLanes> filters{};
  for (size_t y = 0; y < std::min(rows, kLanes); ++y) {
    filters[y] = filtered[y * stride];
    copy_bytes({filtered + y * stride + 1, row_bytes_}, row(y));
  }
  if (std::ranges::max(filters) == kNone) return;
  std::ranges::reverse(filters);
  const Band band{band_, pitch_, row_bytes_ + (rows - 1) * pixel_bytes_, above_,
                  load<Lanes>(filters.data())};
  unfilter_with_any_of<1, 2, 3, 4, 6, 8>(pixel_bytes_, band, *set_);
}

}  // namespace fastread
