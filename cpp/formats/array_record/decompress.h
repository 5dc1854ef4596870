// The compressions of a Riegeli chunk.
#pragma once

#include <memory>

#include "formats/read_window.h"

namespace fastread::riegeli {

// The values are those of a chunk's first byte, which may also hold any other.
enum class Codec : uint8_t { kNone = 0, kBrotli = 'b', kSnappy = 's', kZstd = 'z' };

// Returns whether `input` decompresses to exactly `out`. Any thread may call it.
bool decompress(Codec codec, Bytes input, MutableBytes out);

// Decompresses the rest of `input`, which should give `size` bytes. The stream ends early where the
// data is bad. It holds the codec's window; for Snappy, which cannot be streamed, all the bytes.
std::unique_ptr<ByteStream> decompressing(Codec codec, ReadWindow input, uint64_t size);

}  // namespace fastread::riegeli
