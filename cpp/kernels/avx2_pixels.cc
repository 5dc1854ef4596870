#include <array>

#include "kernels/avx2.h"

namespace fastread {
namespace {

constexpr int kHalf = 1 << (Taps::kBits - 1);

FASTREAD_AVX2 __m256i weight_pair(const int16_t* weights) {
  return _mm256_set1_epi32(load<int32_t>(reinterpret_cast<const uint8_t*>(weights)));
}

FASTREAD_AVX2 __m256i add_products(__m256i sum, __m256i pairs, __m256i weights) {
  return _mm256_add_epi32(sum, _mm256_madd_epi16(pairs, weights));
}

FASTREAD_AVX2 __m256i to_bytes(__m256i a, __m256i b, __m256i c, __m256i d) {
  return _mm256_packus_epi16(
      _mm256_packs_epi32(_mm256_srai_epi32(a, Taps::kBits), _mm256_srai_epi32(b, Taps::kBits)),
      _mm256_packs_epi32(_mm256_srai_epi32(c, Taps::kBits), _mm256_srai_epi32(d, Taps::kBits)));
}

// Byte shuffles, the same in both halves of a vector, for pixels of 1 to 4 channels.
struct Shuffles {
  using Bytes32 = std::array<int8_t, 32>;
  Bytes32 first_pair;   // Each channel of pixels 0 and 1, side by side as 16-bit numbers.
  Bytes32 second_pair;  // Each channel of pixels 2 and 3, likewise.
  Bytes32 close_up;     // Four pixels of 4 bytes, without their unused channels.
  Bytes32 reversed;     // The whole pixels at the end of 16 bytes, last first.
};

constexpr auto kShuffles = [] {
  std::array<Shuffles, 5> all{};
  for (size_t channels = 1; channels <= 4; ++channels) {
    for (size_t i = 0; i < 32; ++i) {
      const size_t byte = i % 16;
      const size_t source = byte / 4 + byte % 4 / 2 * channels;
      const bool zero = byte % 2 == 1 || byte / 4 >= channels;
      all[channels].first_pair[i] = zero ? int8_t{-1} : static_cast<int8_t>(source);
      all[channels].second_pair[i] = zero ? int8_t{-1} : static_cast<int8_t>(source + 2 * channels);
      all[channels].close_up[i] = static_cast<int8_t>((byte / channels * 4 + byte % channels) % 16);
      all[channels].reversed[i] =
          static_cast<int8_t>((32 - (byte / channels + 1) * channels + byte % channels) % 16);
    }
  }
  return all;
}();

// Each of the two rows is in one half of the vectors, so the rows share their weights. kGroups is
// the number of groups of taps, or 0 to read that from `given`.
template <size_t kGroups>
FASTREAD_AVX2 void blend_columns_by(std::array<const uint8_t*, 2> in, const Taps& given,
                                    size_t channels, std::array<uint8_t*, 2> out) {
  // A local copy, so the compiler knows that stores of bytes cannot change it.
  const Taps taps = given;
  const size_t groups = kGroups != 0 ? kGroups : taps.stride / Taps::kGroup;
  const __m256i first_pair = load32(kShuffles[channels].first_pair.data());
  const __m256i second_pair = load32(kShuffles[channels].second_pair.data());
  const __m256i close_up = load32(kShuffles[channels].close_up.data());
  const int16_t* weights = taps.weights;
  for (size_t x = 0; x < taps.outputs; x += 4) {
    __m256i sums[4];  // NOLINT(modernize-avoid-c-arrays): std::array drops the type's attributes.
    for (size_t i = 0; i < 4; ++i) {
      sums[i] = _mm256_set1_epi32(kHalf);
      size_t at = taps.first[x + i] * channels;
      for (size_t group = 0; group < groups; ++group, at += 4 * channels, weights += 4) {
        const __m256i pixels = _mm256_loadu2_m128i(reinterpret_cast<const __m128i*>(in[1] + at),
                                                   reinterpret_cast<const __m128i*>(in[0] + at));
        sums[i] =
            add_products(sums[i], _mm256_shuffle_epi8(pixels, first_pair), weight_pair(weights));
        sums[i] = add_products(sums[i], _mm256_shuffle_epi8(pixels, second_pair),
                               weight_pair(weights + 2));
      }
    }
    const __m256i bytes =
        _mm256_shuffle_epi8(to_bytes(sums[0], sums[1], sums[2], sums[3]), close_up);
    const size_t at = x * channels;
    const size_t left = (taps.outputs - x) * channels;
    if (left >= 16) [[likely]] {
      _mm256_storeu2_m128i(reinterpret_cast<__m128i*>(out[1] + at),
                           reinterpret_cast<__m128i*>(out[0] + at), bytes);
    } else {
      const auto both = std::bit_cast<std::array<uint8_t, 32>>(bytes);
      copy_bytes(Bytes(both).first(left), out[0] + at);
      copy_bytes(Bytes(both).subspan(16, left), out[1] + at);
    }
  }
}

}  // namespace

FASTREAD_AVX2 void avx2_blend_rows(const uint8_t* in, size_t stride,
                                   std::span<const int16_t> weights, MutableBytes out) {
  if (out.size() < 32) return kPortableKernels.blend_rows(in, stride, weights, out);
  const __m256i zero = _mm256_setzero_si256();
  for (size_t done = 0; done < out.size(); done += 32) {
    const size_t at = std::min(done, out.size() - 32);  // The last vector overlaps the one before.
    __m256i a = _mm256_set1_epi32(kHalf);
    __m256i b = a;
    __m256i c = a;
    __m256i d = a;
    for (size_t row = 0; row < weights.size(); row += 2) {
      const bool paired = row + 1 < weights.size();
      const __m256i upper = load32(in + row * stride + at);
      const __m256i lower = paired ? load32(in + (row + 1) * stride + at) : zero;
      const __m256i pair = paired ? weight_pair(&weights[row]) : _mm256_set1_epi16(weights[row]);
      const __m256i low = _mm256_unpacklo_epi8(upper, lower);
      const __m256i high = _mm256_unpackhi_epi8(upper, lower);
      a = add_products(a, _mm256_unpacklo_epi8(low, zero), pair);
      b = add_products(b, _mm256_unpackhi_epi8(low, zero), pair);
      c = add_products(c, _mm256_unpacklo_epi8(high, zero), pair);
      d = add_products(d, _mm256_unpackhi_epi8(high, zero), pair);
    }
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(&out[at]), to_bytes(a, b, c, d));
  }
}

void avx2_blend_columns(const Strip& strip, const Taps& taps, size_t channels) {
  const auto blend_two_rows = taps.stride == Taps::kGroup       ? blend_columns_by<1>
                              : taps.stride == 2 * Taps::kGroup ? blend_columns_by<2>
                                                                : blend_columns_by<0>;
  for (size_t y = 0; y < strip.rows; y += 2) {
    const size_t next = std::min(y + 1, strip.rows - 1);
    blend_two_rows({strip.in + y * strip.in_stride, strip.in + next * strip.in_stride}, taps,
                   channels,
                   {strip.out + y * strip.out_stride, strip.out + next * strip.out_stride});
  }
}

// The compiler turns the plain loops into byte shuffles when it may use AVX2.
[[gnu::flatten]] FASTREAD_AVX2 void avx2_split_channels(Bytes in, size_t channels, uint8_t* out) {
  plain_split_channels(in, channels, out);
}

// A byte shuffle looks up 16 entries, and gives zero for a negative index. So each half of the
// table is the XOR of 8 shuffles, whose indices fall by 16 and whose entries each cancel the ones
// before.
FASTREAD_AVX2 void avx2_look_up(const std::array<uint8_t, 256>& table, MutableBytes levels) {
  __m256i rows[16];  // NOLINT(modernize-avoid-c-arrays): std::array drops the type's attributes.
  for (size_t k = 0; k < 16; ++k) {
    const auto* row = reinterpret_cast<const __m128i*>(table.data()) + k;
    const __m128i before = k % 8 == 0 ? _mm_setzero_si128() : _mm_loadu_si128(row - 1);
    rows[k] = _mm256_broadcastsi128_si256(_mm_xor_si128(_mm_loadu_si128(row), before));
  }
  for (; levels.size() >= 32; levels = levels.subspan(32)) {
    const __m256i given = load32(levels.data());
    __m256i index = _mm256_and_si256(given, _mm256_set1_epi8(127));
    __m256i dark = _mm256_setzero_si256();
    __m256i bright = dark;
    for (size_t k = 0; k < 8; ++k) {
      dark = _mm256_xor_si256(dark, _mm256_shuffle_epi8(rows[k], index));
      bright = _mm256_xor_si256(bright, _mm256_shuffle_epi8(rows[k + 8], index));
      index = _mm256_subs_epi8(index, _mm256_set1_epi8(16));
    }
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(levels.data()),
                        _mm256_blendv_epi8(dark, bright, given));
  }
  for (uint8_t& level : levels) level = table[level];
}

FASTREAD_AVX2 void avx2_reverse_pixels(Bytes in, size_t channels, uint8_t* out) {
  // A vector holds 5 pixels of RGB and one byte more, so it needs a sixth pixel to stay in bounds.
  const size_t step = channels == 3 ? 15 : 16;
  const size_t least = channels == 3 ? 18 : 16;
  const __m128i order = _mm256_castsi256_si128(load32(kShuffles[channels].reversed.data()));
  if (in.size() < least) return kPortableKernels.reverse_pixels(in, channels, out);
  const auto reverse_at = [&](size_t at) FASTREAD_AVX2 {
    const auto* from = reinterpret_cast<const __m128i*>(&in[in.size() - 16 - at]);
    _mm_storeu_si128(reinterpret_cast<__m128i*>(out + at),
                     _mm_shuffle_epi8(_mm_loadu_si128(from), order));
  };
  const size_t last = in.size() - least;
  for (size_t at = 0; at < last; at += step) reverse_at(at);
  reverse_at(last);
  if (channels == 3) std::copy_n(in.data(), 3, out + in.size() - 3);
}

}  // namespace fastread
