// What inflate.cc needs of a decompression library.
#pragma once

#include <memory>

#include "io/inflate.h"

namespace fastread {

class Inflater {
 public:
  struct Progress {
    // Negative where the library gives back input that it took in an earlier call. At most
    // kMostGivenBack bytes are, and only at the end of a member.
    ptrdiff_t consumed = 0;
    size_t produced = 0;
    bool member_ended = false;    // The next call starts a new member.
    const char* error = nullptr;  // What is wrong with the data after `produced` bytes.
  };
  static constexpr size_t kMostGivenBack = 8;

  Inflater() = default;
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  virtual ~Inflater() = default;

  // Both ranges are under 4 GiB. A member's whole header must come in one call.
  virtual Progress inflate(Bytes in, MutableBytes out) = 0;
};

std::unique_ptr<Inflater> zlib_inflater(Compression format);
std::unique_ptr<Inflater> isal_inflater(Compression format);

}  // namespace fastread
