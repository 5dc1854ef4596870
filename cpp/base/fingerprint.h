// Names a run of bytes by its content, for caches that must never serve one file's data for
// another. Any thread may call these.
#pragma once

#include "base/bytes.h"

namespace fastread {

// The 128-bit XXH3 hash. It is safe against accidents, but is not cryptographic.
struct Fingerprint {
  uint64_t low = 0;
  uint64_t high = 0;
  bool operator==(const Fingerprint&) const = default;
};

// False in a build without xxHash, where fingerprint() throws std::logic_error.
bool has_fingerprints();
Fingerprint fingerprint(Bytes content);

}  // namespace fastread
