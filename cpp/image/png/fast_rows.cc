#include "image/png/fast_rows.h"

#include <algorithm>

#include "image/png/image_data.h"
#include "image/png/unfilter.h"

namespace fastread {
namespace {

constexpr size_t kLongestRow = 256 * kKiB;  // A band of rows is in memory twice.
// How much is inflated at a time. That stays in the L2 cache, and repays the inflater's copy of its
// window at each call.
constexpr size_t kInflatedBytes = 256 * kKiB;

}  // namespace

bool FastRows::read(Bytes chunks, Size size, const PngSamples& samples, const Pixels& out,
                    Arena& arena) {
  if (samples.bytes_of(size.width) > kLongestRow) return false;
  constexpr size_t kBand = Unfilter::kBandRows;
  const size_t stride = 1 + samples.bytes_of(size.width);
  const size_t most_rows = std::min(ceil_div(kInflatedBytes, kBand * stride) * kBand, size.height);
  const MutableBytes inflated = arena.take<uint8_t>(most_rows * stride);
  Unfilter unfilter(samples.bytes_of(out.region.right), samples.bytes_of(1), *set_, arena);

  // An inflater that stops within a stream cannot start another, so it is kept only on success.
  auto inflater = inflater_ ? std::move(inflater_) : make_inflater(Compression::kZlib);
  ImageData data(chunks, stride * size.height, *inflater);
  for (size_t first = 0; first < size.height; first += most_rows) {
    const size_t rows = std::min(most_rows, size.height - first);
    if (!data.read(inflated.first(rows * stride))) return false;
    for (size_t y = 0; y < rows; ++y) {
      if (inflated[y * stride] > Unfilter::kPaeth) return false;
    }
    const size_t end = std::min(first + rows, out.region.bottom);
    for (size_t top = first; top < end; top += kBand) {
      const size_t bottom = std::min(top + kBand, end);
      unfilter.next_band(&inflated[(top - first) * stride], stride, bottom - top);
      for (size_t y = std::max(top, out.region.top); y < bottom; ++y)
        write_row(unfilter.row(y - top), samples, out, y, *set_);
    }
  }
  if (!data.ends_here()) return false;
  inflater_ = std::move(inflater);
  return true;
}

}  // namespace fastread
