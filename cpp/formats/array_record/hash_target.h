// RunningHash for the instruction set that the including file is compiled for. The library chooses
// one at run time only for bytes that are all in memory. Private to hash.cc and hash_avx2.cc.
#pragma once

#include <highwayhash/highwayhash.h>

#include "formats/array_record/hash.h"

namespace fastread::riegeli {

// "Riegeli/records\n", twice.
alignas(32) inline constexpr highwayhash::HHKey kHashKey = {0x2f696c6567656952, 0x0a7364726f636572,
                                                            0x2f696c6567656952, 0x0a7364726f636572};

template <highwayhash::TargetBits kTarget>
class RunningHashFor final : public RunningHash {
 public:
  void append(const uint8_t* bytes, size_t size) override {
    state_.Append(reinterpret_cast<const char*>(bytes), size);
  }
  uint64_t finish() override {
    highwayhash::HHResult64 hash = 0;
    state_.Finalize(&hash);
    return hash;
  }

 private:
  highwayhash::HighwayHashCatT<kTarget> state_{kHashKey};
};

std::unique_ptr<RunningHash> running_hash_avx2();

}  // namespace fastread::riegeli
