// The records of one chunk after another.
#pragma once

#include <memory>
#include <vector>

#include "formats/array_record/chunk_input.h"
#include "formats/array_record/simple_chunk.h"

namespace fastread::riegeli {

// A chunk's hash is checked before any of its records is given. A small chunk is then decompressed
// whole. A large one is read a second time and decompressed as its records are taken, so that many
// files can be open at once. For one thread at a time.
class ChunkRecords {
 public:
  static constexpr uint64_t kSmallChunkBytes = 256 * kKiB;

  // Takes the chunk that `input` is at, and moves the input to the next. The header must be
  // readable. The input's file and poll must outlive the chunk's records.
  void open(ChunkInput& input, const ChunkHeader& header, bool verify);
  // Drops the records that are left.
  void close();

  uint64_t left() const { return left_; }
  // Once the chunk has a flaw, every record that is left is empty.
  Flaw flaw() const { return flaw_; }

  // The methods below need left() to be above 0.
  uint64_t next_size() const { return flaw_ == Flaw::kNone ? sizes_.front() : 0; }
  // `out` has next_size() bytes, unless the chunk has a flaw.
  Flaw read(MutableBytes out);
  void skip();
  // The next record, valid until the next call. Empty if it is over 32 KiB, or cannot be decoded.
  Bytes peek();

 private:
  void open_small(const ChunkHeader& header);
  void open_large(std::unique_ptr<ByteStream> data, const ChunkHeader& header);
  // Makes at least `size` bytes ready, or sets the flaw.
  bool fill(size_t size);
  void pop();

  std::vector<uint8_t> data_;  // As stored, if the chunk is held in memory.
  SizeList sizes_;
  uint64_t left_ = 0;
  Flaw flaw_ = Flaw::kNone;

  Memory buffer_;
  Bytes ready_;                           // Decompressed, and not yet taken. It lies in buffer_.
  std::unique_ptr<ByteStream> payloads_;  // What follows ready_, in a large chunk.
  uint64_t skipped_ = 0;                  // The bytes to drop before the next record.
};

// Reads a chunk without decoding it, and moves the input to the next. Returns whether its hashes
// hold. `keep` is given the data, piece by piece.
bool check_chunk(ChunkInput& input, const ChunkHeader& header,
                 const std::function<void(Bytes)>& keep = {});

}  // namespace fastread::riegeli
