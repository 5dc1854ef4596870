// What inflate.cc needs of a decompression library.
#pragma once

#include <memory>

#include "io/inflate.h"

namespace fastread {

// The state of one decompression. Owned by one stream, and for one thread at a time.
class Inflater {
 public:
  struct Progress {
    // Negative if the library gives back input that it took in an earlier call. It gives back at
    // most kMostGivenBack bytes, and only at the end of a member.
    ptrdiff_t consumed = 0;
    size_t produced = 0;
    bool member_ended = false;     // The next call starts a new member.
    const char* error = nullptr;   // What is wrong with the data after `produced` bytes.
    bool checksum_failed = false;  // The error may then lie anywhere in the member.
  };
  static constexpr size_t kMostGivenBack = 8;

  Inflater() = default;
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  virtual ~Inflater() = default;

  // Inflates as much as it can. `in` and `out` must each be under 4 GiB, and a member's whole
  // header must come in one call.
  virtual Progress inflate(Bytes in, MutableBytes out) = 0;
};

// GZIP and ZLIB get the library that inflate_library() names. A format that this build lacks throws
// a Fault.
std::unique_ptr<Inflater> make_inflater(Compression format);
std::unique_ptr<Inflater> zlib_inflater(Compression format);
std::unique_ptr<Inflater> isal_inflater(Compression format);
std::unique_ptr<Inflater> bzip2_inflater();
std::unique_ptr<Inflater> xz_inflater();
std::unique_ptr<Inflater> zstd_inflater();

// The largest XZ dictionary or Zstandard window to accept. Each open file holds one.
uint64_t most_dictionary_bytes();
// The Fault for a member that needs more.
Fault dictionary_too_large(Compression format);

}  // namespace fastread
