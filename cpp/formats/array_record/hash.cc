#include "formats/array_record/hash.h"

#include <highwayhash/c_bindings.h>
#include <highwayhash/instruction_sets.h>

#include "formats/array_record/hash_target.h"

namespace fastread::riegeli {

uint64_t hash_of(Bytes bytes) {
  return HighwayHash64(kHashKey, reinterpret_cast<const char*>(bytes.data()), bytes.size());
}

std::unique_ptr<RunningHash> running_hash() {
#ifdef __x86_64__
  if ((highwayhash::InstructionSets::Supported() & HH_TARGET_AVX2) != 0) return running_hash_avx2();
#endif
  return std::make_unique<RunningHashFor<HH_TARGET>>();
}

}  // namespace fastread::riegeli
