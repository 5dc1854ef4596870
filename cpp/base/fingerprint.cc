#include "base/fingerprint.h"

#include <stdexcept>

#ifdef FASTREAD_HAS_XXHASH
#define XXH_INLINE_ALL
#include <xxhash.h>
#endif

namespace fastread {

#ifdef FASTREAD_HAS_XXHASH
bool has_fingerprints() { return true; }

Fingerprint fingerprint(Bytes content) {
  const XXH128_hash_t hash = XXH3_128bits(content.data(), content.size());
  return {hash.low64, hash.high64};
}
#else
bool has_fingerprints() { return false; }

Fingerprint fingerprint(Bytes /*content*/) { throw std::logic_error("this build has no xxHash"); }
#endif

}  // namespace fastread
