// Converts arrays of numbers to another dtype, and normalises them.
#pragma once

#include <span>
#include <vector>

#include "base/bytes.h"
#include "base/dtype.h"
#include "kernels/kernels.h"
#include "kernels/known_crcs.h"

namespace fastread {

// A plain value. It is immutable, so any number of threads may use one at once.
class Converter {
 public:
  // With `mean` and `std`, which have one entry for each channel, values become (x - mean) / std.
  // Floats and normalised values can only be converted to floats: any other `to` throws
  // std::invalid_argument.
  Converter(DType from, DType to, std::span<const double> mean = {},
            std::span<const double> std = {});

  // Converts `count` values. `in` need not be aligned, and starts at channel 0. With `stream`,
  // stores may bypass the cache. Throws a Fault for a value that `to` cannot hold: one that is too
  // large, or an integer that would be rounded.
  void convert(const uint8_t* in, size_t count, uint8_t* out, bool stream = false) const;
  // convert(), for a caller that publishes several runs together with an UncachedWrites.
  void convert_unpublished(const uint8_t* in, size_t count, uint8_t* out, bool stream) const;
  // convert() with `stream`. It notes the checksum of `in`, where finding that costs no time.
  void stream(const uint8_t* in, size_t count, uint8_t* out, KnownCrcs& crcs) const;

 private:
  // Whether one kernel can do all the work, given that `to_` is a float of at most 32 bits.
  bool floats_from_bytes() const {
    return from_ == DType::kUint8 && !may_overflow_ && scales_in_floats_;
  }
  Scaling scaling() const { return {mean_.data(), std_.data(), period_}; }
  void to_integers(const uint8_t* in, size_t count, uint8_t* out) const;
  void to_narrow_floats(const uint8_t* in, size_t count, uint8_t* out) const;
  void expect_exact(const uint8_t* in, size_t count) const;
  template <typename Real>
  void expect_in_range(std::span<const Real> values) const;
  void to_doubles(const uint8_t* in, size_t count, size_t first, double* out) const;
  template <typename Real>
  [[nodiscard]] bool to_reals(const uint8_t* in, size_t count, size_t first, Real* out,
                              const std::vector<Real>& mean, const std::vector<Real>& std) const;

  DType from_;
  DType to_;
  size_t period_ = 0;       // As in Scaling; 0 where nothing is normalised.
  bool may_round_ = false;  // Unnormalised integers may have more bits than the float type keeps.
  bool may_overflow_ = false;
  bool scales_in_floats_ = true;  // Every mean and std is within the range of float32.
  std::vector<float> mean_, std_;
  std::vector<double> wide_mean_, wide_std_;
};

}  // namespace fastread
