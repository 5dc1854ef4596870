// A GZIP or ZLIB stream, made of blocks that are compressed apart from each other. So many threads
// can compress one file, and a file needs no compressor of its own. Any inflater reads the result.
#pragma once

#include <cstdint>
#include <vector>

#include "base/bytes.h"

namespace fastread::writing {

enum class Compression : uint8_t { kNone, kGzip, kZlib };

struct DeflatedBlock {
  std::vector<uint8_t> bytes;
  uint32_t checksum = 0;  // Of the plain bytes.
  size_t plain_size = 0;
};

// Compresses less than 4 GiB. Any thread may call this.
DeflatedBlock deflate_block(Bytes plain, Compression compression);

// What goes around the blocks of one stream. A plain value.
class DeflateFraming {
 public:
  explicit DeflateFraming(Compression compression);

  // Counts the stream's next block, and returns the bytes that go before it.
  Bytes add(const DeflatedBlock& block);

  // The bytes that end the stream.
  std::vector<uint8_t> ending() const;

 private:
  Bytes header_if_due() const;

  bool gzip_;
  uint32_t checksum_;
  uint64_t plain_size_ = 0;
};

}  // namespace fastread::writing
