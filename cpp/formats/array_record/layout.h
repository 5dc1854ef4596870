// The framing of Riegeli, the format beneath ArrayRecord: chunks, cut at each 64 KiB by a block
// header. Any thread may call these.
#pragma once

#include <optional>

#include "base/bytes.h"
#include "base/error.h"
#include "formats/chunked_container.h"

namespace fastread::riegeli {

inline constexpr uint64_t kBlockBytes = 64 * kKiB;
inline constexpr uint64_t kBlockHeaderBytes = 24;
inline constexpr uint64_t kChunkHeaderBytes = 40;
// A chunk's header with a block header inside. The signature that starts a file has this size too.
inline constexpr uint64_t kMostHeaderBytes = kBlockHeaderBytes + kChunkHeaderBytes;

inline constexpr std::string_view kDamageCure =
    "copy or write the file again, or read its undamaged records with salvage=True";

// Damage to a file's structure, which salvage can pass. A plain Fault ends salvage too.
struct BrokenFile : Fault {
  explicit BrokenFile(std::string_view problem) : Fault(concat(problem, "; ", kDamageCure)) {}
  explicit BrokenFile(Fault fault) : Fault(std::move(fault)) {}
};

// The offset that is `size` bytes of a chunk after `offset`, with the block headers between.
constexpr uint64_t offset_after(uint64_t offset, uint64_t size) {
  constexpr uint64_t kUsable = kBlockBytes - kBlockHeaderBytes;
  return offset + size +
         (size + (offset + kUsable - 1) % kBlockBytes) / kUsable * kBlockHeaderBytes;
}

// No chunk starts within a block header, or right after one.
constexpr bool can_start_chunk(uint64_t offset) {
  return offset % kBlockBytes == 0 || offset % kBlockBytes > kBlockHeaderBytes;
}

// Fills `out` from the bytes that are stored at `offset`, leaving out the block headers.
void copy_without_block_headers(Bytes stored, uint64_t offset, MutableBytes out);

struct ChunkHeader {
  static constexpr uint8_t kSignature = 's';
  static constexpr uint8_t kSimple = 'r';
  static constexpr uint8_t kTransposed = 't';

  uint64_t offset = 0;
  uint64_t data_size = 0;
  uint64_t data_hash = 0;
  uint8_t type = 0;
  uint64_t records = 0;
  uint64_t payload_bytes = 0;

  ChunkEntry entry() const { return {offset, records, payload_bytes}; }
  uint64_t data_begin() const { return offset_after(offset, kChunkHeaderBytes); }
  uint64_t data_end() const { return offset_after(offset, kChunkHeaderBytes + data_size); }
  // Where the next chunk starts.
  uint64_t end() const;

  // Whether each whole block header in the bytes that are stored at `at` belongs to this chunk.
  bool owns_block_headers(Bytes stored, uint64_t at) const;
  // For a chunk that has records. Throws unless it is a simple chunk whose sizes fit together.
  void expect_readable() const;
};

// The header of the chunk that `stored` starts with. Nothing if it is cut or fails its hash.
std::optional<ChunkHeader> parse_chunk_header(Bytes stored, uint64_t offset);

// Like parse_chunk_header(), but it throws BrokenFile, as it does for a chunk that ends after
// `file_bytes`. At offset 0, give it kSniffBytes, so that it can name a file of another format.
ChunkHeader checked_chunk_header(Bytes stored, uint64_t offset, uint64_t file_bytes);

BrokenFile cut_chunk();

// The start and end of the chunk that a block header cuts.
struct CutChunk {
  uint64_t begin;
  uint64_t end;
};
// Nothing if the block header that `stored` starts with is cut or fails its hash.
std::optional<CutChunk> parse_block_header(Bytes stored, uint64_t offset);

}  // namespace fastread::riegeli
