#include "source/chunk_reader.h"

#include <unistd.h>

#include <thread>

#include "base/fork.h"
#include "formats/chunk_table.h"
#include "io/page_in.h"

namespace fastread {
namespace {

constexpr uint64_t kMostRecentChunkBytes = 32 * kMiB;
constexpr uint64_t kBytesOfEntry = 256;
// Threads that wait for the same chunk look this often. A condition variable would not survive a
// fork.
constexpr std::chrono::microseconds kChunkWaitStep{100};
// Unpacking a chunk of this size again takes about as long as one such wait.
constexpr uint64_t kLeastAwaitedChunkBytes = 32 * kKiB;

Bytes mapping_of(const FileSet& files, size_t file) {
  return files.should_map() ? files[file].random_access().mapped() : Bytes();
}

// Gives the record memory for a payload of this size, and returns where that goes, or null.
uint8_t* place_record(RecordRef& record, uint64_t size, Flaw flaw, const Reserve& reserve) {
  uint8_t* const memory = reserve(kFlawBytes + size);
  if (memory == nullptr) return nullptr;
  store_flaw(memory, flaw);
  record.data = memory;
  record.size = kFlawBytes + size;
  return memory + kFlawBytes;
}

void read_alone(const FileSet& files, RecordRef& record, const ChunkPlace& place,
                const Reserve& reserve) {
  const RecordFile& file = files[record.file];
  RecordRef filled = record;  // The record must stay as it is if this throws.
  uint64_t end = 0;
  const Flaw flaw = file.chunked()->unpack(
      file, mapping_of(files, record.file), place,
      [&](uint64_t size) { return place_record(filled, size, Flaw::kNone, reserve); }, {&end, 1});
  if (flaw == Flaw::kNone)
    record = filled;
  else
    place_record(record, 0, flaw, reserve);
}

}  // namespace

uint64_t ChunkReader::Unpacked::bytes() const {
  return kBytesOfEntry + payloads.size() + std::span(ends).size_bytes();
}

void ChunkReader::read(const RowIndex* index, std::span<RecordRef> records, const Reserve& reserve,
                       const Poll& poll) const {
  std::shared_ptr<const Unpacked> chunk;
  Key key;
  for (RecordRef& record : records) {
    if (record.data != nullptr) continue;
    const FileSet& files = index->files();
    const ChunkPlace place = index->chunks(record.file)->chunk_of(record.number);
    if (place.records == 1) {
      read_alone(files, record, place, reserve);
      continue;
    }
    if (const Key wanted{record.file, place.offset}; !chunk || key != wanted) {
      chunk = unpacked(files, record.file, place, poll);
      key = wanted;
    }
    Bytes payload;
    if (chunk->flaw == Flaw::kNone) {
      const uint64_t within = record.number - place.first_record;
      payload = Bytes(chunk->payloads).first(chunk->ends[within]);
      payload = payload.subspan(within == 0 ? 0 : chunk->ends[within - 1]);
    }
    files[record.file].expect_allowed(kFlawBytes + payload.size());
    if (uint8_t* out = place_record(record, payload.size(), chunk->flaw, reserve))
      copy_bytes(payload, out);
  }
}

void ChunkReader::prefetch(const RowIndex* index, std::span<RecordRef> records,
                           const Reserve& reserve) const {
  for (RecordRef& record : records) {
    if (record.data != nullptr) {
      page_in(record.bytes());
      continue;
    }
    const ChunkPlace place = index->chunks(record.file)->chunk_of(record.number);
    const Bytes mapped = mapping_of(index->files(), record.file);
    if (place.records == 1 && !mapped.empty())
      page_in(mapped.subspan(place.offset, place.most_bytes));
    else
      read(index, {&record, 1}, reserve, never_interrupt);
  }
}

std::shared_ptr<const ChunkReader::Unpacked> ChunkReader::unpacked(const FileSet& files,
                                                                   uint32_t file,
                                                                   const ChunkPlace& place,
                                                                   const Poll& poll) const {
  const Key key{file, place.offset};
  const bool awaited = place.most_bytes >= kLeastAwaitedChunkBytes || files.has_large_groups(file);
  for (;; std::this_thread::sleep_for(kChunkWaitStep), poll()) {
    const std::scoped_lock lock(global_mutex());
    Entry& entry = entries_[key];
    if (entry.chunk) return entry.chunk;
    if (!awaited || std::exchange(entry.unpacker, getpid()) != getpid()) break;
  }
  try {
    auto chunk = std::make_shared<Unpacked>();
    chunk->ends.resize(place.records);
    chunk->flaw = files[file].chunked()->unpack(
        files[file], mapping_of(files, file), place,
        [&](uint64_t size) {
          chunk->payloads.resize(size + 1);
          return chunk->payloads.data();
        },
        chunk->ends);
    remember(key, chunk, files.keeps_chunks(file));
    return chunk;
  } catch (...) {
    const std::scoped_lock lock(global_mutex());
    if (const auto found = entries_.find(key); found != entries_.end() && !found->second.chunk)
      entries_.erase(found);
    throw;
  }
}

void ChunkReader::remember(Key key, const std::shared_ptr<const Unpacked>& chunk,
                           bool for_good) const {
  std::vector<std::shared_ptr<const Unpacked>> dropped;  // They are freed after the lock.
  const std::scoped_lock lock(global_mutex());
  Entry& entry = entries_[key];
  if (entry.chunk) return;
  // The choice to keep chunks rests on footers, which may understate their sizes.
  if (for_good && kept_bytes_ < 2 * FileSet::kMostKeptBytes) {
    entry.chunk = chunk;
    kept_bytes_ += chunk->bytes();
    return;
  }
  recent_.push_back(key);
  entry.chunk = chunk;
  recent_bytes_ += chunk->bytes();
  while (recent_bytes_ > kMostRecentChunkBytes && recent_.size() > 1) {
    const auto oldest = entries_.find(recent_.front());
    dropped.push_back(oldest->second.chunk);
    recent_bytes_ -= dropped.back()->bytes();
    entries_.erase(oldest);
    recent_.pop_front();
  }
}

}  // namespace fastread
