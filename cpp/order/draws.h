// The keys of a loader's random draws. Users rely on their values, so they never change.
#pragma once

#include "base/hash.h"

namespace fastread {

// Each use of randomness has a sequence of its own. A new use takes a new number.
enum class Draw : uint8_t {
  kRowOrder = 0,
  kFileOrder = 1,
  kShuffleBuffer = 2,
  kRow = 3,  // A row's own draws, such as its crop, are keyed by derive(this key, position).
  kSample = 4,
  kMix = 5,  // Of epoch 0 alone, since the sources of a mix go on from epoch to epoch.
  kGroup = 8,
  kPack = 12,  // Keyed by the seed of Source.pack, in epoch 0.
};

constexpr uint64_t key_for(uint64_t seed, uint64_t epoch, Draw draw) {
  return derive(derive(derive(seed, 0), epoch), static_cast<uint64_t>(draw));
}

// A row's images count up from derive(row key, 0), by view. Other uses count down.
inline constexpr uint64_t kReplacementDraws = UINT64_MAX - 1;
inline constexpr uint64_t kMapDraws = UINT64_MAX - 2;
inline constexpr uint64_t kMixupDraws = UINT64_MAX - 3;    // Of a batch's first row, for the batch.
inline constexpr uint64_t kCollateDraws = UINT64_MAX - 4;  // Keyed as kMixupDraws is.
inline constexpr uint64_t kDecoderDraws = UINT64_MAX - 5;  // Whether the CPU or a GPU decodes.

}  // namespace fastread
