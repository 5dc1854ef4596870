#include "kernels/convert.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <utility>

#include "base/error.h"
#include "base/uncached.h"
#include "kernels/bfloat16.h"
#include "kernels/half.h"

namespace fastread {
namespace {

// mean and std are repeated to at least this length, so that a loop over one period vectorises
// well.
constexpr size_t kLeastPeriod = 16 * Scaling::kLanes;

template <typename From, typename To>
void cast_all(const uint8_t* in, size_t count, To* out) {
  for (size_t i = 0; i < count; ++i) out[i] = static_cast<To>(load<From>(in + i * sizeof(From)));
}

template <typename Value>
[[noreturn]] void throw_does_not_fit(Value value, DType to) {
  throw Fault(concat("has the value ", value, ", which does not fit in ", name_of(to),
                     "; use a wider dtype"));
}

template <typename From, typename To>
void narrow_all(const uint8_t* in, size_t count, To* out, DType to) {
  const To most = to == DType::kBool ? To{1} : std::numeric_limits<To>::max();
  const auto fits = [&](From value) {
    return std::cmp_greater_equal(value, std::numeric_limits<To>::min()) &&
           std::cmp_less_equal(value, most);
  };
  // The values that fit are a range of 2^n, so an OR of the distances from its start checks them
  // all. The compiler can use vectors for that even on a CPU that cannot compare 64-bit lanes.
  using Bits = std::make_unsigned_t<From>;
  using Limits = std::numeric_limits<From>;
  const auto first = static_cast<Bits>(
      fits(Limits::min()) ? Limits::min() : static_cast<From>(std::numeric_limits<To>::min()));
  const auto last =
      static_cast<Bits>(fits(Limits::max()) ? Limits::max() : static_cast<From>(most));
  Bits distances = 0;
  for (size_t i = 0; i < count; ++i) {
    const auto value = load<From>(in + i * sizeof(From));
    distances |= static_cast<Bits>(static_cast<Bits>(value) - first);
    out[i] = static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse): int8 is a number.
  }
  const bool misfits = distances > static_cast<Bits>(last - first);
  for (size_t i = 0; misfits && i < count; ++i) {
    const auto value = load<From>(in + i * sizeof(From));
    if (!fits(value)) throw_does_not_fit(+value, to);
  }
}

// Rounds to odd: an inexact result gets a last bit of 1. Rounding that to a 16-bit float gives what
// rounding the double itself would.
float float_rounded_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  const uint32_t too_far = std::abs(nearest) > std::abs(value) ? 1 : 0;
  const uint32_t inexact = std::islessgreater(static_cast<double>(nearest), value) ? 1 : 0;
  return std::bit_cast<float>((std::bit_cast<uint32_t>(nearest) - too_far) | inexact);
}

int significant_bits(DType real) {
  if (real == DType::kBfloat16) return 8;
  return real == DType::kFloat16 ? 11 : real == DType::kFloat32 ? 24 : 53;
}

// An upper bound on the magnitude of the type's finite values.
double largest_of(DType dtype) {
  if (dtype == DType::kFloat16) return 65504;
  if (dtype == DType::kBfloat16) return 0x1.fep127;
  if (dtype == DType::kFloat32) return std::numeric_limits<float>::max();
  if (dtype == DType::kFloat64) return std::numeric_limits<double>::max();
  return std::ldexp(1, 8 * static_cast<int>(size_of(dtype)));
}

template <typename From>
void expect_within_bits(const uint8_t* in, size_t count, DType to) {
  const auto magnitude = [&](size_t i) {
    const auto value = load<From>(in + i * sizeof(From));
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): int8 is a number.
    const auto bits = static_cast<uint64_t>(value);
    return std::cmp_less(value, 0) ? -bits : bits;
  };
  uint64_t all = 0;
  for (size_t i = 0; i < count; ++i) all |= magnitude(i);
  for (size_t i = 0; all >> significant_bits(to) != 0 && i < count; ++i) {
    if (64 - std::countl_zero(magnitude(i)) - std::countr_zero(magnitude(i)) > significant_bits(to))
      throw_does_not_fit(+load<From>(in + i * sizeof(From)), to);
  }
}

}  // namespace

Converter::Converter(DType from, DType to, std::span<const double> mean,
                     std::span<const double> std)
    : from_(from), to_(to) {
  if (is_string(from) || is_string(to) || mean.size() != std.size() ||
      (!is_float(to) && (is_float(from) || !mean.empty()))) {
    throw std::invalid_argument(concat("cannot convert ", name_of(from), " to ", name_of(to)));
  }
  double largest = mean.empty() ? largest_of(from) : 0;
  for (size_t i = 0; i < mean.size(); ++i) {
    largest = std::max(largest, (largest_of(from) + std::abs(mean[i])) / std::abs(std[i]));
    scales_in_floats_ &=
        std::isfinite(static_cast<float>(mean[i])) && std::isnormal(static_cast<float>(std[i]));
  }
  may_overflow_ = is_float(to) && largest > largest_of(to);
  may_round_ = is_float(to) && !is_float(from) && mean.empty() &&
               std::cmp_greater(8 * size_of(from), significant_bits(to));
  if (mean.empty()) return;
  period_ = mean.size() * ceil_div(kLeastPeriod, mean.size());
  for (size_t i = 0; i < period_ + Scaling::kLanes; ++i) {
    wide_mean_.push_back(mean[i % mean.size()]);
    wide_std_.push_back(std[i % std.size()]);
    mean_.push_back(static_cast<float>(wide_mean_.back()));
    std_.push_back(static_cast<float>(wide_std_.back()));
  }
}

void Converter::convert(const uint8_t* in, size_t count, uint8_t* out, bool stream) const {
  const UncachedWrites writes(stream);
  convert_unpublished(in, count, out, stream);
}

void Converter::convert_unpublished(const uint8_t* in, size_t count, uint8_t* out,
                                    bool stream) const {
  if (may_round_) expect_exact(in, count);
  if (from_ == to_ && period_ == 0 && to_ != DType::kBool) {
    const Bytes bytes(in, count * size_of(to_));
    stream ? kernels().stream_copy(bytes, out) : copy_bytes(bytes, out);
  } else if (!is_float(to_)) {
    to_integers(in, count, out);
  } else if (to_ == DType::kFloat64) {
    to_doubles(in, count, 0, reinterpret_cast<double*>(out));
  } else if (!floats_from_bytes()) {
    to_narrow_floats(in, count, out);
  } else if (to_ == DType::kFloat32) {
    kernels().floats_from_bytes({in, count}, reinterpret_cast<float*>(out), scaling(), stream);
  } else {
    const auto kernel =
        to_ == DType::kFloat16 ? kernels().halves_from_bytes : kernels().bfloats_from_bytes;
    kernel({in, count}, reinterpret_cast<uint16_t*>(out), scaling(), stream);
  }
}

void Converter::stream(const uint8_t* in, size_t count, uint8_t* out, KnownCrcs& crcs) const {
  if (!floats_from_bytes() || to_ != DType::kFloat32)
    return convert(in, count, out, /*stream=*/true);
  const UncachedWrites writes(/*any=*/true);
  crcs.note({in, count}, kernels().stream_floats_with_crc(
                             {in, count}, reinterpret_cast<float*>(out), scaling()));
}

void Converter::to_narrow_floats(const uint8_t* in, size_t count, uint8_t* out) const {
  constexpr size_t kRun = 1024;
  // Doubles are needed if a float32 would round the input before its mean is subtracted, or could
  // not hold the result.
  const bool through_doubles =
      !scales_in_floats_ || (size_of(from_) >= 4 && from_ != DType::kFloat32) ||
      (may_overflow_ && to_ != DType::kFloat16 && from_ != DType::kFloat32);
  std::array<float, kRun> for_halves;
  std::array<double, kRun> doubles;
  for (size_t done = 0; done < count; done += kRun) {
    const size_t n = std::min(kRun, count - done);
    const uint8_t* from = in + done * size_of(from_);
    float* floats =
        to_ == DType::kFloat32 ? reinterpret_cast<float*>(out) + done : for_halves.data();
    if (through_doubles || !to_reals(from, n, done, floats, mean_, std_)) {
      to_doubles(from, n, done, doubles.data());
      expect_in_range<double>({doubles.data(), n});
      if (to_ == DType::kFloat32) {
        cast_all<double>(reinterpret_cast<const uint8_t*>(doubles.data()), n, floats);
      } else {
        std::ranges::transform(std::span(doubles).first(n), floats, float_rounded_to_odd);
      }
    } else if (to_ != DType::kFloat32) {
      expect_in_range<float>({floats, n});
    }
    uint16_t* halves = reinterpret_cast<uint16_t*>(out) + done;
    if (to_ == DType::kFloat16) kernels().halves_from_floats({floats, n}, halves);
    if (to_ == DType::kBfloat16) kernels().bfloats_from_floats({floats, n}, halves);
  }
}

void Converter::expect_exact(const uint8_t* in, size_t count) const {
  with_integer(from_, [&]<typename From>(From) { expect_within_bits<From>(in, count, to_); });
}

// Throws a Fault if a finite value would become infinite in `to_`. A stored infinity is allowed.
template <typename Real>
void Converter::expect_in_range(std::span<const Real> values) const {
  if (!may_overflow_) return;
  // Values up to half a step over the largest round down to it.
  const auto limit = static_cast<Real>(to_ == DType::kFloat16    ? 65520
                                       : to_ == DType::kBfloat16 ? 0x1.ffp127
                                                                 : 0x1.ffffffp127);
  const auto too_large = [&](Real value) {
    return std::abs(value) >= limit && std::abs(value) != std::numeric_limits<Real>::infinity();
  };
  // Counting has no early exit, so the compiler can use vectors.
  if (std::ranges::count_if(values, too_large) != 0)
    throw_does_not_fit(*std::ranges::find_if(values, too_large), to_);
}

void Converter::to_integers(const uint8_t* in, size_t count, uint8_t* out) const {
  with_integer(from_, [&]<typename From>(From) {
    with_integer(to_, [&]<typename To>(To) {
      narrow_all<From>(in, count, reinterpret_cast<To*>(out), to_);
    });
  });
}

void Converter::to_doubles(const uint8_t* in, size_t count, size_t first, double* out) const {
  if (to_reals(in, count, first, out, wide_mean_, wide_std_)) return;
  throw Fault(concat("has a value which does not fit in ", name_of(to_),
                     " once it is normalised; check mean and std"));
}

// `first` is the position of in[0] in the whole run, which decides its channel. Returns false if
// normalising has made a finite value infinite.
template <typename Real>
bool Converter::to_reals(const uint8_t* in, size_t count, size_t first, Real* out,
                         const std::vector<Real>& mean, const std::vector<Real>& std) const {
  if (from_ == DType::kFloat16) {
    for (size_t i = 0; i < count; ++i) out[i] = float_from_half(load<uint16_t>(in + 2 * i));
  } else if (from_ == DType::kBfloat16) {
    for (size_t i = 0; i < count; ++i) out[i] = float_from_bfloat(load<uint16_t>(in + 2 * i));
  } else if (from_ == DType::kFloat32) {
    cast_all<float>(in, count, out);
  } else if (from_ == DType::kFloat64) {
    cast_all<double>(in, count, out);
  } else {
    with_integer(from_, [&]<typename From>(From) { cast_all<From>(in, count, out); });
  }
  if (period_ == 0) return true;
  constexpr Real kInfinity = std::numeric_limits<Real>::infinity();
  int added_infinities = 0;  // An infinity stays one, so it is enough to count them.
  for (size_t phase = first % period_; count > 0; phase = 0) {
    const size_t n = std::min(count, period_ - phase);
    for (size_t i = 0; i < n; ++i) {
      added_infinities -= std::abs(out[i]) == kInfinity ? 1 : 0;
      out[i] = (out[i] - mean[phase + i]) / std[phase + i];
      added_infinities += std::abs(out[i]) == kInfinity ? 1 : 0;
    }
    if (added_infinities != 0) return false;
    out += n;
    count -= n;
  }
  return true;
}

}  // namespace fastread
