#include "image/png/samples.h"

#include "image/png/compiled_for.h"

namespace fastread {
namespace {

template <size_t kSampleBytes, size_t kIn, size_t kOut>
void pick_samples(const uint8_t* in, size_t pixels, uint8_t* __restrict out) {
  for (size_t x = 0; x < pixels; ++x) {
    for (size_t i = 0; i < kOut * kSampleBytes; ++i) {
      const size_t sample = i / kSampleBytes;
      const size_t source = sample == 3 ? kIn - 1 : kIn < 3 ? 0 : sample;
      out[x * kOut * kSampleBytes + i] = in[(x * kIn + source) * kSampleBytes + i % kSampleBytes];
    }
  }
}

template <size_t kSampleBytes>
void change_samples(const uint8_t* in, size_t from, size_t to, size_t pixels, uint8_t* out) {
  if (from == 1) return pick_samples<kSampleBytes, 1, 3>(in, pixels, out);
  if (from == 4) return pick_samples<kSampleBytes, 4, 3>(in, pixels, out);
  if (to == 1) return pick_samples<kSampleBytes, 2, 1>(in, pixels, out);
  if (to == 3) return pick_samples<kSampleBytes, 2, 3>(in, pixels, out);
  pick_samples<kSampleBytes, 2, 4>(in, pixels, out);
}

// For pixels of one sample, of which the first in a byte has its top bits.
template <size_t kBits>
void look_up_samples(const uint8_t* row, const PngSamples& samples, const Pixels& out, size_t y) {
  const auto* const colors = samples.colors;
  const size_t channels = out.channels;
  const size_t right = out.region.right;
  uint8_t* to = out.at(out.region.left, y);
  for (size_t x = out.region.left; x < right; ++x, to += channels) {
    constexpr size_t kPerByte = 8 / kBits;
    const size_t shift = (kPerByte - 1 - x % kPerByte) * kBits;
    // The next pixel overwrites the surplus bytes.
    store(to, (*colors)[size_t{row[x / kPerByte]} >> shift & ((1U << kBits) - 1)]);
  }
}

}  // namespace

void write_row(const uint8_t* row, const PngSamples& samples, const Pixels& out, size_t y,
               const Kernels& set) {
  if (samples.colors != nullptr) {
    if (samples.bits == 1) return look_up_samples<1>(row, samples, out, y);
    if (samples.bits == 2) return look_up_samples<2>(row, samples, out, y);
    if (samples.bits == 4) return look_up_samples<4>(row, samples, out, y);
    return look_up_samples<8>(row, samples, out, y);
  }
  const uint8_t* const from = row + samples.bytes_of(out.region.left);
  uint8_t* const to = out.at(out.region.left, y);
  const size_t pixels = out.region.width();
  if (samples.per_pixel == out.samples()) return copy_bytes({from, pixels * out.channels}, to);
  run_compiled_for(set, [&] {
    out.wide ? change_samples<2>(from, samples.per_pixel, out.samples(), pixels, to)
             : change_samples<1>(from, samples.per_pixel, out.samples(), pixels, to);
  });
}

}  // namespace fastread
