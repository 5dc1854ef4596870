// The NEON kernels that make floats, and mixup of float16. They ignore `stream`: Arm's server cores
// notice a run of stores to whole cache lines, and let it bypass the cache.
#include "kernels/neon.h"
#include "kernels/plain_reals.h"

namespace fastread {
namespace {

// Calls put(i, first, second) with the scaled elements from i to i + 8, and returns how many
// elements that has covered. Fewer than 8 are left.
template <typename Put>
size_t scale_vectors(Bytes in, Scaling scaling, Put put) {
  size_t i = 0;
  for (size_t phase = 0; i + 8 <= in.size(); i += 8) {
    const uint16x8_t levels = vmovl_u8(vld1_u8(&in[i]));
    float32x4_t first = vcvtq_f32_u32(vmovl_u16(vget_low_u16(levels)));
    float32x4_t second = vcvtq_f32_u32(vmovl_high_u16(levels));
    if (scaling.period != 0) {
      const auto scaled = [&](float32x4_t values, size_t at) {
        return vdivq_f32(vsubq_f32(values, vld1q_f32(scaling.mean + at)),
                         vld1q_f32(scaling.std + at));
      };
      first = scaled(first, phase);
      second = scaled(second, phase + 4);
      phase += 8;
      if (phase >= scaling.period) phase -= scaling.period;
    }
    put(i, first, second);
  }
  return i;
}

uint16x8_t to_halves(float32x4_t first, float32x4_t second) {
  return vreinterpretq_u16_f16(vcvt_high_f16_f32(vcvt_f16_f32(first), second));
}

// For values that are not NaN.
uint16x8_t to_bfloats(float32x4_t first, float32x4_t second) {
  const auto rounded = [](float32x4_t values) {
    const uint32x4_t bits = vreinterpretq_u32_f32(values);
    const uint32x4_t odd = vandq_u32(vshrq_n_u32(bits, 16), vdupq_n_u32(1));
    return vaddhn_u32(vaddq_u32(bits, odd), vdupq_n_u32(0x7fff));
  };
  return vcombine_u16(rounded(first), rounded(second));
}

template <auto kNarrowVectors, auto kNarrow>
void narrow_from_bytes(Bytes in, uint16_t* out, Scaling scaling, bool /*stream*/) {
  const size_t done =
      scale_vectors(in, scaling, [out](size_t i, float32x4_t first, float32x4_t second) {
        vst1q_u16(out + i, kNarrowVectors(first, second));
      });
  plain_narrow_from_bytes<kNarrow>(in, out, scaling, done, in.size());
}

void halves_from_floats(std::span<const float> in, uint16_t* out) {
  for (; in.size() >= 8; in = in.subspan(8), out += 8)
    vst1q_u16(out, to_halves(vld1q_f32(in.data()), vld1q_f32(&in[4])));
  kPortableKernels.halves_from_floats(in, out);
}

// `own` times x plus 1 - `own` times y, for the bytes of 8 float16 values each.
uint8x16_t mixed_halves(uint8x16_t x, uint8x16_t y, float own) {
  const auto mixed = [own](uint8x8_t a, uint8x8_t b) {
    return vaddq_f32(vmulq_n_f32(vcvt_f32_f16(vreinterpret_f16_u8(a)), own),
                     vmulq_n_f32(vcvt_f32_f16(vreinterpret_f16_u8(b)), 1 - own));
  };
  return vreinterpretq_u8_u16(
      to_halves(mixed(vget_low_u8(x), vget_low_u8(y)), mixed(vget_high_u8(x), vget_high_u8(y))));
}

void mix_pair(DType dtype, uint8_t* a, uint8_t* b, size_t count, float own) {
  for (; dtype == DType::kFloat16 && count >= 8; count -= 8, a += 16, b += 16) {
    const uint8x16_t x = vld1q_u8(a);
    const uint8x16_t y = vld1q_u8(b);
    vst1q_u8(a, mixed_halves(x, y, own));
    vst1q_u8(b, mixed_halves(y, x, own));
  }
  plain_mix_pair(dtype, a, b, count, own);
}

}  // namespace

void neon_floats_from_bytes(Bytes in, float* out, Scaling scaling, bool /*stream*/) {
  const size_t done =
      scale_vectors(in, scaling, [out](size_t i, float32x4_t first, float32x4_t second) {
        vst1q_f32(out + i, first);
        vst1q_f32(out + i + 4, second);
      });
  scalar_floats_from_bytes(in, out, scaling, done, in.size());
}

void add_neon_reals(Kernels& set) {
  set.floats_from_bytes = neon_floats_from_bytes;
  set.halves_from_floats = halves_from_floats;
  set.halves_from_bytes = narrow_from_bytes<to_halves, half_from_float>;
  set.bfloats_from_bytes = narrow_from_bytes<to_bfloats, bfloat_from_float>;
  set.mix_pair = mix_pair;
}

}  // namespace fastread
