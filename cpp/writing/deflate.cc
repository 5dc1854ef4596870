#include "writing/deflate.h"

#include <zlib.h>

#include <array>
#include <memory>
#include <new>
#include <stdexcept>

namespace fastread::writing {
namespace {

constexpr std::array<uint8_t, 10> kGzipHeader{0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3};
constexpr std::array<uint8_t, 2> kZlibHeader{0x78, 0x9c};
constexpr std::array<uint8_t, 2> kEmptyLastBlock{3, 0};

}  // namespace

DeflatedBlock deflate_block(Bytes plain, Compression compression) {
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, -MAX_WBITS, 8, Z_DEFAULT_STRATEGY) !=
      Z_OK) {
    throw std::bad_alloc();
  }
  const std::unique_ptr<z_stream, decltype(&deflateEnd)> owner(&stream, deflateEnd);
  constexpr size_t kFlushBytes = 16;  // deflateBound() leaves out the mark that a flush adds.
  std::vector<uint8_t> bytes(deflateBound(&stream, plain.size()) + kFlushBytes);
  stream.next_in = const_cast<uint8_t*>(plain.data());
  stream.avail_in = static_cast<uInt>(plain.size());
  stream.next_out = bytes.data();
  stream.avail_out = static_cast<uInt>(bytes.size());
  // The flush ends the block on a whole byte, so that another can follow.
  if (deflate(&stream, Z_SYNC_FLUSH) != Z_OK || stream.avail_out == 0)
    throw std::runtime_error("zlib could not compress a block");
  bytes.resize(stream.total_out);
  const uLong checksum = compression == Compression::kGzip
                             ? crc32_z(0, plain.data(), plain.size())
                             : adler32_z(1, plain.data(), plain.size());
  return {std::move(bytes), static_cast<uint32_t>(checksum), plain.size()};
}

DeflateFraming::DeflateFraming(Compression compression)
    : gzip_(compression == Compression::kGzip), checksum_(gzip_ ? 0 : 1) {}

Bytes DeflateFraming::add(const DeflatedBlock& block) {
  const Bytes header = header_if_due();
  const auto size = static_cast<z_off_t>(block.plain_size);
  checksum_ = static_cast<uint32_t>(gzip_ ? crc32_combine(checksum_, block.checksum, size)
                                          : adler32_combine(checksum_, block.checksum, size));
  plain_size_ += block.plain_size;
  return header;
}

std::vector<uint8_t> DeflateFraming::ending() const {
  const Bytes header = header_if_due();
  std::vector<uint8_t> bytes(header.size() + kEmptyLastBlock.size() + (gzip_ ? 8 : 4));
  copy_bytes(header, bytes.data());
  copy_bytes(kEmptyLastBlock, &bytes[header.size()]);
  uint8_t* trailer = &bytes[header.size() + kEmptyLastBlock.size()];
  store(trailer, gzip_ ? checksum_ : __builtin_bswap32(checksum_));
  if (gzip_) store(trailer + 4, static_cast<uint32_t>(plain_size_));
  return bytes;
}

Bytes DeflateFraming::header_if_due() const {
  if (plain_size_ != 0) return {};
  return gzip_ ? Bytes(kGzipHeader) : Bytes(kZlibHeader);
}

}  // namespace fastread::writing
