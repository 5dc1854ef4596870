#include "image/deep.h"

#include <algorithm>

namespace fastread {
namespace {

// Sums of several samples need more digits than a float has.
using DeepPixel = std::array<double, 4>;

// One pixel with the framing's channels. With `weighted`, colours are premultiplied by alpha.
DeepPixel deep_pixel(const Pixels& in, const uint8_t* pixel, double white, const Framing& framing,
                     bool weighted) {
  const bool gray = in.samples() == 1;
  DeepPixel out{0, 0, 0, in.samples() == 4 ? in.sample(pixel, 3) : white};
  const double opacity = out[3] / white;
  for (size_t c = 0; c < 3; ++c) {
    out[c] = in.sample(pixel, gray ? 0 : c);
    if (framing.background) {
      out[c] = out[c] * opacity + (*framing.background)[c] * white / 255 * (1 - opacity);
    } else if (weighted) {
      out[c] *= opacity;
    }
  }
  if (framing.background) out[3] = white;
  if (framing.channels == 1 && !gray) out[0] = 0.299 * out[0] + 0.587 * out[1] + 0.114 * out[2];
  return out;
}

// Whether the stored samples are the framing's, with no channel to mix and no alpha to apply.
bool keeps_samples(const Pixels& in, const Framing& framing) {
  return in.samples() == framing.channels && in.samples() != 4;
}

// Sample `i` of a row of wide pixels, in a form that becomes vector code.
uint16_t wide_sample(const uint8_t* row, size_t i) {
  return std::rotl(load<uint16_t>(row + 2 * i), 8);
}

// The region as rows of floats with no gaps.
std::span<const float> deep_samples(const Pixels& in, Region region, double white,
                                    const Framing& framing, bool weighted, Arena& arena) {
  const std::span samples = arena.take<float>(region.width() * region.height() * framing.channels);
  const bool as_they_are = keeps_samples(in, framing);
  float* to = samples.data();
  for (size_t y = region.top; y < region.bottom; ++y) {
    const uint8_t* row = in.at(region.left, y);
    for (size_t i = 0; as_they_are && i < region.width() * framing.channels; ++i)
      *to++ = wide_sample(row, i);
    for (size_t x = 0; !as_they_are && x < region.width(); ++x) {
      const DeepPixel pixel = deep_pixel(in, row + x * in.channels, white, framing, weighted);
      for (size_t c = 0; c < framing.channels; ++c) *to++ = static_cast<float>(pixel[c]);
    }
  }
  return samples;
}

DeepPixel blended(std::span<const double> row, const AxisFilter& columns, size_t x,
                  size_t channels) {
  DeepPixel sum{};
  const double* from = &row[columns.taps.first[x] * channels];
  for (const double weight : columns.exact_weights(x)) {
    for (size_t c = 0; c < channels; ++c) sum[c] += weight * *from++;
  }
  return sum;
}

// Gives what blending would, when each result is one stored pixel whose samples are kept.
void pick_levels(const Pixels& in, uint16_t white, double scale, const Framing& framing,
                 const Placement& placement, const AxisFilter& columns, const AxisFilter& rows,
                 bool planar, float* out, Arena& arena) {
  const size_t channels = framing.channels;
  const size_t width = framing.size.width;
  const size_t channel_step = planar ? width * framing.size.height : 1;
  const size_t pixel_step = planar ? 1 : channels;
  const size_t x_step = pixel_step * (placement.transposed ? width : 1);
  const bool in_order = columns.copies && x_step == channels && (!planar || channels == 1);
  const std::span spare = arena.take<float>((columns.end - columns.begin) * channels);
  for (size_t y = 0; y < placement.down.out; ++y) {
    const uint8_t* const row = in.at(columns.begin, rows.begin + rows.taps.first[y]);
    float* const to = out + placement.offset(0, y, width) * pixel_step;
    float* const levels = in_order ? to : spare.data();
    for (size_t i = 0; i < spare.size(); ++i)
      levels[i] = static_cast<float>(std::min(wide_sample(row, i), white) * scale);
    for (size_t c = 0; c < channels && !in_order; ++c) {
      for (size_t x = 0; x < placement.across.out; ++x)
        to[c * channel_step + x * x_step] = levels[columns.taps.first[x] * channels + c];
    }
  }
}

}  // namespace

std::span<const float> render_deep(const Pixels& in, uint32_t white, const Framing& framing,
                                   const Placement& placement, const AxisFilter& columns,
                                   const AxisFilter& rows, DeepForm form, Arena& arena) {
  const Region region{columns.begin, rows.begin, columns.end, rows.end};
  const size_t channels = framing.channels;
  const double top = white;
  const size_t area = framing.size.width * framing.size.height;
  const std::span out = arena.take<float>(area * channels);
  const double scale = form.as_stored ? 1 : 255 / top;
  if (framing.pads()) std::ranges::fill(out, static_cast<float>(framing.fill * top / 255 * scale));
  const bool blends = columns.taps.count > 1 || rows.taps.count > 1;
  if (!blends && keeps_samples(in, framing)) {
    pick_levels(in, static_cast<uint16_t>(white), scale, framing, placement, columns, rows,
                form.planar, out.data(), arena);
    return out;
  }

  const bool weighted = channels == 4 && blends;
  const std::span samples = deep_samples(in, region, top, framing, weighted, arena);
  const std::span row = arena.take<double>(region.width() * channels);
  for (size_t y = 0; y < placement.down.out; ++y) {
    std::ranges::fill(row, 0);
    const float* from = &samples[rows.taps.first[y] * row.size()];
    for (const double weight : rows.exact_weights(y)) {
      for (double& sum : row) sum += weight * *from++;
    }
    for (size_t x = 0; x < placement.across.out; ++x) {
      const DeepPixel pixel = blended(row, columns, x, channels);
      const double unweigh = weighted && pixel[3] > 0 ? top / pixel[3] : 1;
      const size_t at = placement.offset(x, y, framing.size.width);
      for (size_t c = 0; c < channels; ++c) {
        const double level = std::clamp(pixel[c] * (c < 3 ? unweigh : 1), 0.0, top);
        out[form.planar ? c * area + at : at * channels + c] = static_cast<float>(level * scale);
      }
    }
  }
  return out;
}

Pixels narrowed(const Pixels& in, uint32_t white, Region region, Arena& arena) {
  const Pixels out = Pixels::take(region, in.samples(), arena);
  for (size_t y = region.top; y < region.bottom; ++y) {
    const uint8_t* from = in.at(region.left, y);
    uint8_t* to = out.at(region.left, y);
    for (size_t i = 0; i < out.stride; ++i) {
      to[i] = white == UINT16_MAX
                  ? from[2 * i]
                  : static_cast<uint8_t>((in.sample(from, i) * 255 + white / 2) / white);
    }
  }
  return out;
}

}  // namespace fastread
