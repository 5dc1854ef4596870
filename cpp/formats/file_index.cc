#include "formats/file_index.h"

#include <atomic>

#include "base/hash.h"
#include "formats/chunk_table.h"
#include "kernels/kernels.h"

namespace fastread {
namespace {

constexpr uint64_t kBlockRecords = IndexShape::kBlockRecords;
// A block ends with the offset of its first record, and then its checksum.
constexpr size_t kBaseFromEnd = 12;
constexpr size_t kChecksumFromEnd = 4;
// One unaligned load holds a field of up to this many bits. Wider fields take all 64.
constexpr uint32_t kMostUnalignedBits = 57;

uint64_t least_record_size(const RecordFile& file) {
  return std::max<uint64_t>(file.container().framing_bytes(), 1);
}

// Calls visit(record, base, excess) for each record. `base` is the offset of its block's first
// record, and `excess` is by how much the block's records so far are larger than the least.
void for_each_excess(uint64_t first, const RecordSizes& sizes, const auto& visit) {
  uint64_t record = 0;
  uint64_t base = 0;
  uint64_t excess = 0;
  sizes.for_each([&](uint64_t size) {
    if (record % kBlockRecords == 0) {
      base = first;
      excess = 0;
    }
    first += size;
    excess += size - sizes.least();
    visit(record++, base, excess);
  });
}

IndexShape shape_for(const RecordFile& file, const RecordSizes& sizes) {
  if (sizes.count() == 0) return {0, least_record_size(file), 0};
  uint64_t most = 0;
  for_each_excess(0, sizes, [&](uint64_t, uint64_t, uint64_t excess) { most |= excess; });
  const auto bits = static_cast<uint32_t>(std::bit_width(most));
  return {sizes.count(), sizes.least(), bits <= kMostUnalignedBits ? bits : 64};
}

}  // namespace

bool IndexShape::fits(const RecordFile& file) const {
  if (!file.seekable() || file.chunked() != nullptr) return least_size == 0;
  return least_size >= least_record_size(file) && records <= file.stored_bytes() / least_size &&
         (bits <= kMostUnalignedBits || bits == 64);
}

FileIndex::FileIndex(std::shared_ptr<const ChunkTable> chunks)
    : shape_{.records = chunks->records()}, chunks_(std::move(chunks)) {}

FileIndex::FileIndex(const RecordFile& file, IndexShape shape,
                     std::shared_ptr<const uint8_t> blocks)
    : shape_(shape), blocks_(std::move(blocks)), file_bytes_(file.stored_bytes()) {
  for (const uint64_t part :
       {file_bytes_, static_cast<uint64_t>(file.storage().stamp().modified_ns),
        uint64_t{file.storage().fingerprint()}, shape.least_size, uint64_t{shape.bits}})
    salt_ = derive(salt_, part);
}

FileIndex::FileIndex(const RecordFile& file, uint64_t first, const RecordSizes& sizes,
                     std::vector<uint64_t> gaps)
    : FileIndex(file, shape_for(file, sizes), nullptr) {
  gaps_ = std::move(gaps);
  const auto memory = std::make_shared<std::vector<uint8_t>>(shape_.bytes());
  blocks_ = {memory, memory->data()};
  const size_t block_bytes = shape_.block_bytes();
  // Fields gather in a register, since overlapping stores to memory would each wait for the last.
  __uint128_t pending = 0;
  uint32_t pending_bits = 0;
  uint8_t* out = nullptr;
  for_each_excess(first, sizes, [&](uint64_t record, uint64_t base, uint64_t excess) {
    uint8_t* const block = memory->data() + record / kBlockRecords * block_bytes;
    if (record % kBlockRecords == 0) out = block;
    pending |= __uint128_t{excess} << pending_bits;
    for (pending_bits += shape_.bits; pending_bits >= 32; pending_bits -= 32, pending >>= 32)
      store(std::exchange(out, out + 4), static_cast<uint32_t>(pending));
    if ((record + 1) % kBlockRecords != 0 && record + 1 != shape_.records) return;
    store(out, static_cast<uint32_t>(pending));
    store(block + block_bytes - kBaseFromEnd, base);
    store(block + block_bytes - kChecksumFromEnd, block_checksum(record));
  });
}

uint32_t FileIndex::block_checksum(uint64_t record) const {
  return kernels().crc32c({block_of(record), shape_.block_bytes() - kChecksumFromEnd}) ^
         static_cast<uint32_t>(salt_ + record / kBlockRecords);
}

bool FileIndex::block_is_sound(uint64_t record) const {
  return block_checksum(record) ==
         load<uint32_t>(block_of(record) + shape_.block_bytes() - kChecksumFromEnd);
}

std::optional<Extent> FileIndex::unchecked_extent(uint64_t record) const {
  const uint8_t* const block = block_of(record);
  const uint64_t mask = shape_.bits == 64 ? UINT64_MAX : (uint64_t{1} << shape_.bits) - 1;
  const auto excess = [&](uint64_t field) {
    const uint64_t bit = field * shape_.bits;
    return load<uint64_t>(block + bit / 8) >> bit % 8 & mask;
  };
  const uint64_t field = record % kBlockRecords;
  const uint64_t start =
      load<uint64_t>(block + shape_.block_bytes() - kBaseFromEnd) + field * shape_.least_size;
  const uint64_t begin = start + (field == 0 ? 0 : excess(field - 1));
  const uint64_t end = start + shape_.least_size + excess(field);
  // Readers take an extent as bounds, so a matching checksum is not enough.
  if (end > file_bytes_ || begin > end || end - begin < shape_.least_size) return std::nullopt;
  return Extent{begin, end - begin};
}

std::optional<Extent> FileIndex::extent(uint64_t record) const {
  std::optional<Extent> found = unchecked_extent(record);
  // The block is checked after it is read, so that damage that comes in between is seen too.
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (!found || !block_is_sound(record)) return std::nullopt;
  if (!gaps_.empty()) [[unlikely]] {
    if (const auto gap = std::ranges::upper_bound(gaps_, found->offset); gap != gaps_.end())
      found->size = std::min(found->size, *gap - found->offset);
  }
  return found;
}

bool FileIndex::is_sound() const {
  for (uint64_t record = 0; has_offsets() && record < records(); ++record) {
    if (!unchecked_extent(record)) return false;
    if (record % kBlockRecords == 0 && !block_is_sound(record)) return false;
  }
  return true;
}

}  // namespace fastread
