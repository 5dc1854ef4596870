// This file alone is compiled with -mavx2, by which the library's headers choose their code.
#include "formats/array_record/hash_target.h"

namespace fastread::riegeli {

std::unique_ptr<RunningHash> running_hash_avx2() {
  return std::make_unique<RunningHashFor<HH_TARGET>>();
}

}  // namespace fastread::riegeli
