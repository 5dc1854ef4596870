#include "formats/array_record/unpack.h"

#include <algorithm>

#include "formats/array_record/footer.h"
#include "formats/array_record/hash.h"

namespace fastread::riegeli {
namespace {

// Padding or damage may follow a chunk, so of a longer place the header is read first.
constexpr uint64_t kMostBytesReadBlind = kMiB;
constexpr uint64_t kMostBytesKept = 4 * kMiB;

// Memory that a thread keeps from one chunk to the next, unless it is large.
class Scratch {
 public:
  MutableBytes take(uint64_t size) {
    if (memory_.size() <= size) memory_ = Memory(size_class(size + 1));
    return memory_.bytes().first(size);
  }
  void trim() {
    if (memory_.size() > kMostBytesKept) memory_ = {};
  }

 private:
  Memory memory_;
};

struct Workspace {
  Scratch stored;
  Scratch data;
  SizeList sizes;
};

// A chunk's header, and its data without block headers. The data is a copy even of a mapped file,
// which could change between the hash and the decompression.
struct LoadedChunk {
  ChunkHeader header;
  Bytes data;
  bool sound;
};

void expect_as_listed(const RecordFile& file, const ChunkHeader& header, const ChunkPlace& place) {
  if (header.records != place.records || header.end() > place.offset + place.most_bytes)
    throw wrong_footer();
  header.expect_readable();
  if (header.records == 1)
    file.expect_allowed(header.entry().unpacked_bytes());
  else if (header.entry().unpacked_bytes() > kMostUnpackedBytes)
    throw wrong_footer();
}

LoadedChunk load_chunk(const RecordFile& file, Bytes mapped, const ChunkPlace& place,
                       Workspace& work) {
  const auto read = [&](uint64_t size) -> Bytes {
    if (!mapped.empty()) return mapped.subspan(place.offset, size);
    const MutableBytes out = work.stored.take(size);
    file.random_access().read(place.offset, out);
    return out;
  };
  Bytes stored =
      read(place.most_bytes <= kMostBytesReadBlind ? place.most_bytes : kMostHeaderBytes);
  const ChunkHeader header = checked_chunk_header(stored, place.offset, file.stored_bytes());
  expect_as_listed(file, header, place);
  const uint64_t size = header.data_end() - place.offset;
  stored = size <= stored.size() ? stored.first(size) : read(size);

  const MutableBytes data = work.data.take(header.data_size);
  copy_without_block_headers(stored.subspan(header.data_begin() - place.offset),
                             header.data_begin(), data);
  // A mapped file that is cut within a page reads as zeros up to the end of that page.
  if (!mapped.empty() && stored.back() == 0)
    file.random_access().expect_mapped_up_to(header.data_end());
  return {header, data,
          !file.options().verify || (hash_of(data) == header.data_hash &&
                                     header.owns_block_headers(stored, place.offset))};
}

Flaw decode_chunk(const LoadedChunk& chunk, SizeList& sizes,
                  const ChunkedContainer::Allocate& allocate, std::span<uint64_t> ends) {
  if (!chunk.sound) return Flaw::kWrongHash;
  const std::optional<Payloads> payloads = parse_simple_chunk(chunk.data, chunk.header, sizes);
  if (!payloads) return Flaw::kUndecodable;
  for (uint64_t so_far = 0; uint64_t& end : ends) {
    end = so_far += sizes.front();
    sizes.pop();
  }
  uint8_t* const out = allocate(chunk.header.payload_bytes);
  return out == nullptr || decompress(payloads->codec, chunk.data.subspan(payloads->begin),
                                      {out, chunk.header.payload_bytes})
             ? Flaw::kNone
             : Flaw::kUndecodable;
}

}  // namespace

Flaw unpack_chunk(const RecordFile& file, Bytes mapped, const ChunkPlace& place,
                  const ChunkedContainer::Allocate& allocate, std::span<uint64_t> ends) {
  thread_local Workspace work;
  const Flaw flaw = decode_chunk(load_chunk(file, mapped, place, work), work.sizes, allocate, ends);
  work.stored.trim();
  work.data.trim();
  return flaw;
}

}  // namespace fastread::riegeli
