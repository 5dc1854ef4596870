#include "formats/array_record/layout.h"

#include <algorithm>
#include <array>

#include "formats/array_record/hash.h"
#include "io/sniff.h"

namespace fastread::riegeli {
namespace {

// No file is this large, and sums of a few such sizes do not overflow.
constexpr uint64_t kLargestSize = uint64_t{1} << 56;

// Both kinds of header start with the hash of their other bytes.
bool matches_own_hash(Bytes header) {
  return load<uint64_t>(header.data()) == hash_of(header.subspan(8));
}

// What a file that does not start with a signature is, worded to follow "is".
std::string describe_other_file(Bytes file) {
  if (file.empty()) return "empty, so its writer was never closed; write it again";
  std::string other = describe_other_format(file, "an ArrayRecord file");
  if (!other.empty() && !as_text(file).starts_with(kRiegeliSignature)) return other;
  if (compression_of(file) == Compression::kGzip) {
    return "a GZIP file, not an ArrayRecord file; unpack it first, or read it with fr.tfrecords or "
           "fr.webdataset";
  }
  return concat("not an ArrayRecord file, or is damaged at its start; ", kDamageCure);
}

}  // namespace

void copy_without_block_headers(Bytes stored, uint64_t offset, MutableBytes out) {
  for (size_t at = 0; !out.empty();) {
    if ((offset + at) % kBlockBytes == 0) at += kBlockHeaderBytes;
    const size_t size = std::min(out.size(), kBlockBytes - (offset + at) % kBlockBytes);
    copy_bytes(stored.subspan(at, size), out.data());
    out = out.subspan(size);
    at += size;
  }
}

uint64_t ChunkHeader::end() const {
  uint64_t least = offset + records;  // A chunk takes at least a byte for each record.
  if (!can_start_chunk(least)) least += kBlockHeaderBytes + 1 - least % kBlockBytes;
  return std::max(data_end(), least);
}

bool ChunkHeader::owns_block_headers(Bytes stored, uint64_t at) const {
  for (uint64_t block = ceil_div(at, kBlockBytes) * kBlockBytes;
       block + kBlockHeaderBytes <= at + stored.size(); block += kBlockBytes) {
    const std::optional<CutChunk> cut = parse_block_header(stored.subspan(block - at), block);
    if (!cut || cut->begin != offset || cut->end != end()) return false;
  }
  return true;
}

void ChunkHeader::expect_readable() const {
  if (type == kTransposed) {
    throw Fault(
        "the file's chunks are transposed, which is not supported; write it again without the "
        "transpose option");
  }
  if (type != kSimple)
    throw BrokenFile(concat("a chunk of records has the unknown type ", unsigned{type}));
  // No compressor comes near doubling its input.
  if (data_size > 2 * (payload_bytes + 10 * records) + kKiB)
    throw BrokenFile("the chunk claims more bytes than its records can take");
}

std::optional<ChunkHeader> parse_chunk_header(Bytes stored, uint64_t offset) {
  if (stored.size() < offset_after(offset, kChunkHeaderBytes) - offset) return std::nullopt;
  std::array<uint8_t, kChunkHeaderBytes> bytes;
  copy_without_block_headers(stored, offset, bytes);
  if (!matches_own_hash(bytes)) return std::nullopt;
  const auto field = [&](size_t number) { return load<uint64_t>(&bytes[8 * number]); };
  return ChunkHeader{.offset = offset,
                     .data_size = std::min(field(1), kLargestSize),
                     .data_hash = field(2),
                     .type = static_cast<uint8_t>(field(3)),
                     .records = field(3) >> 8,
                     .payload_bytes = std::min(field(4), kLargestSize)};
}

ChunkHeader checked_chunk_header(Bytes stored, uint64_t offset, uint64_t file_bytes) {
  const std::optional<ChunkHeader> header = parse_chunk_header(stored, offset);
  if (offset == 0 && (!header || header->type != ChunkHeader::kSignature))
    throw BrokenFile(Fault("this is " + describe_other_file(stored)));
  if (!header && stored.size() >= offset_after(offset, kChunkHeaderBytes) - offset)
    throw BrokenFile("the header of a chunk does not match its hash, so the file is damaged");
  if (!header || header->end() > file_bytes) throw cut_chunk();
  return *header;
}

BrokenFile cut_chunk() { return BrokenFile("the file is cut short within a chunk"); }

std::optional<CutChunk> parse_block_header(Bytes stored, uint64_t offset) {
  if (stored.size() < kBlockHeaderBytes) return std::nullopt;
  std::array<uint8_t, kBlockHeaderBytes> bytes;
  copy_bytes(stored.first(bytes.size()), bytes.data());
  const auto back = load<uint64_t>(&bytes[8]);
  const auto on = load<uint64_t>(&bytes[16]);
  if (!matches_own_hash(bytes) || back > offset || on == 0 || on > kLargestSize ||
      !can_start_chunk(on))
    return std::nullopt;
  return CutChunk{offset - back, offset + on};
}

}  // namespace fastread::riegeli
