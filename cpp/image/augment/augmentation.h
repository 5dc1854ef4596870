// What a Recipe has drawn for one image: the steps that run, each with its amount. These are plain
// values, so the frames of a clip, and its masks and boxes, can all be given the same.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "image/pixels/affine.h"
#include "image/pixels/pixels.h"

namespace fastread {

// Each comment says what Operation::amount is.
enum class OperationKind : uint8_t {
  kBrightness,    // A factor, where 1 changes nothing.
  kContrast,      // A factor.
  kSaturation,    // A factor.
  kSharpness,     // A factor.
  kHue,           // A share of the colour circle, from -0.5 to 0.5.
  kPosterize,     // The bits to keep, a whole number from 0 to 8.
  kSolarize,      // Levels from this one up are inverted. It may have a fraction.
  kSolarizeAdd,   // A whole number to add to the levels below 128.
  kAutoContrast,  // None.
  kEqualize,      // None.
  kInvert,        // None.
  kGray,          // None.
  kBlur,          // The Gaussian's standard deviation, in pixels.
  kNoise,         // The standard deviation, in levels.
  kWarp,          // None.
};

// One step on 8-bit pixels.
struct Operation {
  OperationKind kind;
  double amount = 0;
  uint64_t noise_key = 0;  // For kNoise.
  Affine warp = {};        // For kWarp: from the step's input to its output, of the same size.
};

// A rectangle that is overwritten after normalising.
struct Erasure {
  Region region;
  // For each channel. With none, each sample is drawn from the standard normal distribution.
  std::optional<std::array<float, 4>> value;
  uint64_t noise_key = 0;
};

struct Augmentation {
  std::vector<Operation> operations;  // In the order in which they run.
  std::vector<Erasure> erasures;

  // The maps of the kWarp operations, in order.
  std::vector<Affine> warps() const {
    std::vector<Affine> found;
    for (const Operation& operation : operations) {
      if (operation.kind == OperationKind::kWarp) found.push_back(operation.warp);
    }
    return found;
  }
};

}  // namespace fastread
