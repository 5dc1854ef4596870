#include <array>

#include "base/varint.h"
#include "kernels/plain_reals.h"

namespace fastread {
namespace {

// kCrcTables[k][b] is the CRC register after byte b and k zero bytes.
constexpr auto kCrcTables = [] {
  std::array<std::array<uint32_t, 256>, 8> tables{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t crc = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1) * kCrc32cPolynomial;
      table[byte] = crc;
    }
  }
  return tables;
}();

uint32_t crc32c(Bytes data) {
  uint32_t crc = UINT32_MAX;
  for (; data.size() >= 8; data = data.subspan(8)) {
    const uint64_t word = load<uint64_t>(data.data()) ^ crc;
    crc = 0;
    for (size_t i = 0; i < 8; ++i) crc ^= kCrcTables[7 - i][word >> (8 * i) & 0xff];
  }
  for (const uint8_t byte : data) crc = crc >> 8 ^ kCrcTables[0][(crc ^ byte) & 0xff];
  return ~crc;
}

uint32_t crc32c_join(uint32_t first, uint32_t second, uint64_t second_size) {
  for (size_t k = 0; second_size != 0; ++k, second_size >>= 1) {
    if ((second_size & 1) != 0) first = crc32c_product(first, kCrc32cPowers[k]);
  }
  return first ^ second;
}

size_t count_varints(Bytes data) {
  return static_cast<size_t>(std::ranges::count_if(data, [](uint8_t byte) { return byte < 0x80; }));
}

size_t decode_varints(Bytes& in, std::span<int64_t> out) {
  const uint8_t* at = in.data();
  const uint8_t* const end = at + in.size();
  size_t done = 0;
  for (; done < out.size(); ++done) {
    const uint64_t word = end - at >= 8 ? load<uint64_t>(at) : kMoreBits;
    uint64_t value = 0;
    if (const uint64_t stops = ~word & kMoreBits) {
      value = squeeze_varint(word & (stops ^ (stops - 1)));
      at += std::countr_zero(stops) / 8 + 1;
    } else if (const uint8_t* next = read_varint(at, end, value)) {
      at = next;
    } else {
      break;
    }
    out[done] = static_cast<int64_t>(value);
  }
  in = {at, end};
  return done;
}

void floats_from_bytes(Bytes in, float* out, Scaling scaling, bool /*stream*/) {
  scalar_floats_from_bytes(in, out, scaling, 0, in.size());
}

void halves_from_floats(std::span<const float> in, uint16_t* out) {
  std::ranges::transform(in, out, half_from_float);
}

void bfloats_from_floats(std::span<const float> in, uint16_t* out) {
  std::ranges::transform(in, out, bfloat_from_float);
}

template <auto kNarrow>
void narrow_from_bytes(Bytes in, uint16_t* out, Scaling scaling, bool /*stream*/) {
  plain_narrow_from_bytes<kNarrow>(in, out, scaling, 0, in.size());
}

uint32_t stream_floats_with_crc(Bytes in, float* out, Scaling scaling) {
  floats_from_bytes(in, out, scaling, true);
  return crc32c(in);
}

uint8_t to_byte(int32_t sum) {
  return static_cast<uint8_t>(std::clamp((sum + (1 << (Taps::kBits - 1))) >> Taps::kBits, 0, 255));
}

void blend_rows(const uint8_t* in, size_t stride, std::span<const int16_t> weights,
                MutableBytes out) {
  // A piece at a time, with the rows outermost, which the compiler can make into vector code.
  std::array<int32_t, 256> sums{};
  for (size_t at = 0; at < out.size(); at += sums.size()) {
    const size_t count = std::min(sums.size(), out.size() - at);
    sums.fill(0);
    for (size_t row = 0; row < weights.size(); ++row) {
      for (size_t i = 0; i < count; ++i) sums[i] += in[row * stride + at + i] * weights[row];
    }
    std::ranges::transform(std::span(sums).first(count), &out[at], to_byte);
  }
}

void blend_columns(const Strip& strip, const Taps& taps, size_t channels) {
  for (size_t y = 0; y < strip.rows; ++y) {
    const uint8_t* const in = strip.in + y * strip.in_stride;
    uint8_t* const out = strip.out + y * strip.out_stride;
    for (size_t x = 0; x < taps.outputs; ++x) {
      const uint8_t* pixel = in + taps.first[x] * channels;
      std::array<int32_t, 4> sums{};
      for (const int16_t weight : std::span(taps.weights + x * taps.stride, taps.count)) {
        for (size_t c = 0; c < sums.size(); ++c) sums[c] += pixel[c] * weight;
        pixel += channels;
      }
      std::ranges::transform(std::span(sums).first(channels), out + x * channels, to_byte);
    }
  }
}

void reverse_pixels(Bytes in, size_t channels, uint8_t* out) {
  const auto reverse = [&]<size_t kChannels>(std::integral_constant<size_t, kChannels>) {
    for (size_t at = 0; at < in.size(); at += kChannels)
      std::copy_n(&in[in.size() - kChannels - at], kChannels, out + at);
  };
  if (channels == 1) return reverse(std::integral_constant<size_t, 1>());
  if (channels == 3) return reverse(std::integral_constant<size_t, 3>());
  reverse(std::integral_constant<size_t, 4>());
}

}  // namespace

void scalar_floats_from_bytes(Bytes in, float* out, Scaling scaling, size_t begin, size_t end) {
  if (scaling.period == 0) {
    for (size_t i = begin; i < end; ++i) out[i] = in[i];
    return;
  }
  for (size_t phase = begin % scaling.period; begin < end; phase = 0) {
    const size_t n = std::min(end - begin, scaling.period - phase);
    for (size_t i = 0; i < n; ++i) {
      out[begin + i] =
          (static_cast<float>(in[begin + i]) - scaling.mean[phase + i]) / scaling.std[phase + i];
    }
    begin += n;
  }
}

constinit const Kernels kPortableKernels{
    .name = "portable",
    .crc32c = crc32c,
    .crc32c_join = crc32c_join,
    .count_varints = count_varints,
    .decode_varints = decode_varints,
    .floats_from_bytes = floats_from_bytes,
    .stream_floats_with_crc = stream_floats_with_crc,
    .halves_from_floats = halves_from_floats,
    .bfloats_from_floats = bfloats_from_floats,
    .halves_from_bytes = narrow_from_bytes<half_from_float>,
    .bfloats_from_bytes = narrow_from_bytes<bfloat_from_float>,
    .mix_pair = plain_mix_pair,
    .stream_copy = copy_bytes,
    .blend_rows = blend_rows,
    .blend_columns = blend_columns,
    .split_channels = plain_split_channels,
    .reverse_pixels = reverse_pixels,
};

}  // namespace fastread
