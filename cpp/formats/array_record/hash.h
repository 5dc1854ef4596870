// Riegeli's hash: HighwayHash64 with a fixed key, in the fastest form that the CPU has.
#pragma once

#include <memory>

#include "base/bytes.h"

namespace fastread::riegeli {

// Any thread may call it.
uint64_t hash_of(Bytes bytes);

// The same hash, of bytes that come in pieces. For one thread.
class RunningHash {
 public:
  virtual ~RunningHash() = default;

  virtual void append(const uint8_t* bytes, size_t size) = 0;
  virtual uint64_t finish() = 0;
};

std::unique_ptr<RunningHash> running_hash();

}  // namespace fastread::riegeli
