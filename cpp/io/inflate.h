// Decompression of GZIP, ZLIB, bzip2, XZ and Zstandard.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "base/error.h"
#include "io/byte_stream.h"

namespace fastread {

enum class Compression : uint8_t { kNone, kGzip, kZlib, kBzip2, kXz, kZstd };

inline bool is_deflate(Compression format) {
  return format == Compression::kGzip || format == Compression::kZlib;
}

// Damage in the compressed data, as opposed to a failure to read that data.
struct BrokenCompression : Fault {
  BrokenCompression(const std::string& problem, std::optional<uint64_t> suspect)
      : Fault(problem), suspect_bytes(suspect) {}

  // If a checksum failed, the damage can be anywhere in this many of the latest bytes that were
  // read.
  std::optional<uint64_t> suspect_bytes;
};

// Guesses the compression from the first bytes. Uncompressed data can well start like ZLIB.
Compression compression_of(Bytes head);

// Returns a stream that owns `input`, decompresses each of its members in turn, and verifies their
// checksums. A member is what bzip2 and XZ call a stream, and Zstandard a frame. A format that this
// build lacks throws a Fault.
//
// With `salvage`, reading may go on after BrokenCompression, from the next member. Salvage never
// uses ISA-L, so that what is recovered does not depend on the build.
std::unique_ptr<ByteStream> inflate_stream(std::unique_ptr<ByteStream> input, Compression format,
                                           bool salvage = false);

// The library that inflates: "isal" if it was built in, or else "zlib". FASTREAD_INFLATE forces
// one, and naming one that this build lacks throws std::invalid_argument.
std::string_view inflate_library();

}  // namespace fastread
