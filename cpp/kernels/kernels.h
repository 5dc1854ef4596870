// The hot loops, written once for each instruction set. Every set gives the same bits. Kernels keep
// no state, so any thread may call them.
#pragma once

#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "base/dtype.h"

namespace fastread {

// Normalises element i to (x - mean[i % period]) / std[i % period]. The period is at least kLanes,
// and both arrays repeat for kLanes entries past it, so that a vector can be loaded at any phase.
// The caller owns the arrays.
struct Scaling {
  static constexpr size_t kLanes = 16;
  const float* mean = nullptr;
  const float* std = nullptr;
  size_t period = 0;  // 0 leaves values as they are.
};

// A resizing filter along one axis: output i blends `count` inputs from first[i] on, with the
// weights that start at weights[i * stride]. The weights of each output, and the list of outputs,
// are padded with zeros to a multiple of kGroup. The caller owns the arrays.
struct Taps {
  static constexpr int kBits = 14;  // Weights add up to 1 << kBits.
  static constexpr size_t kGroup = 4;
  const uint32_t* first = nullptr;
  const int16_t* weights = nullptr;
  size_t outputs = 0;
  size_t count = 0;
  size_t stride = 0;
};

// Rows of pixels, and where their results go. The caller owns both.
struct Strip {
  const uint8_t* in;
  size_t in_stride;
  uint8_t* out;
  size_t out_stride;
  size_t rows;
};

// Whether Kernels::mix_pair takes the type. It takes those of images.
inline bool can_mix(DType dtype) {
  return dtype == DType::kUint8 || dtype == DType::kUint16 ||
         (is_float(dtype) && dtype != DType::kFloat64);
}

// The kernels of one instruction set. A kernel stays within the ranges that it is given, unless its
// comment says otherwise.
struct Kernels {
  std::string_view name;

  uint32_t (*crc32c)(Bytes data);
  // The checksum of two runs of bytes end to end, from the checksum of each.
  uint32_t (*crc32c_join)(uint32_t first, uint32_t second, uint64_t second_size);

  // The number of bytes that end a varint.
  size_t (*count_varints)(Bytes data);

  // Decodes until `out` is full, `in` is empty or a varint is malformed. Drops the decoded bytes
  // from `in`, and returns the number of values. The rest of `out` may be overwritten.
  size_t (*decode_varints)(Bytes& in, std::span<int64_t> out);

  // With `stream`, stores bypass the cache, which is faster for output far larger than the cache.
  // For this and the other kernels that make floats, the caller must then call publish_uncached().
  void (*floats_from_bytes)(Bytes in, float* out, Scaling scaling, bool stream);
  // floats_from_bytes with `stream`, which also returns the crc32c() of `in`.
  uint32_t (*stream_floats_with_crc)(Bytes in, float* out, Scaling scaling);

  // These give float16 or bfloat16, rounded to nearest with ties to even. The scaling must keep
  // every value finite.
  void (*halves_from_floats)(std::span<const float> in, uint16_t* out);
  void (*bfloats_from_floats)(std::span<const float> in, uint16_t* out);
  void (*halves_from_bytes)(Bytes in, uint16_t* out, Scaling scaling, bool stream);
  void (*bfloats_from_bytes)(Bytes in, uint16_t* out, Scaling scaling, bool stream);

  // Turns `count` elements of each array into `own` times themselves plus 1 - `own` times the other
  // array's, computed in float32 and rounded to nearest. The dtype is one that can_mix() allows.
  void (*mix_pair)(DType dtype, uint8_t* a, uint8_t* b, size_t count, float own);

  // A copy whose stores bypass the cache.
  void (*stream_copy)(Bytes in, uint8_t* out);

  // The weighted sum of consecutive rows, rounded and clamped.
  void (*blend_rows)(const uint8_t* in, size_t stride, std::span<const int16_t> weights,
                     MutableBytes out);

  // Filters each row of a strip of pixels of 1 to 4 channels. The taps' `first` must only rise or
  // only fall. It may read 32 bytes past the last input of a row.
  void (*blend_columns)(const Strip& strip, const Taps& taps, size_t channels);

  // Turns interleaved pixels of 3 or 4 channels into one plane for each channel.
  void (*split_channels)(Bytes in, size_t channels, uint8_t* out);

  // Copies pixels of 1, 3 or 4 channels, last first.
  void (*reverse_pixels)(Bytes in, size_t channels, uint8_t* out);
};

// The sets that this CPU can run, slowest first.
std::vector<const Kernels*> supported_kernels();

// The set that FASTREAD_KERNELS names, or else the fastest. Throws std::invalid_argument if this
// CPU cannot run the named one.
const Kernels& kernels();

}  // namespace fastread
