// Reading the bytes of a Riegeli file in order.
#pragma once

#include "formats/array_record/layout.h"
#include "formats/read_window.h"
#include "formats/record_file.h"

namespace fastread::riegeli {

// Reads bytes [begin, end) of a file. The file and `poll` must outlive it. For one thread at a
// time. Damage throws BrokenFile.
class ChunkInput {
 public:
  ChunkInput(const RecordFile& file, uint64_t begin, uint64_t end, const Poll& poll,
             const ReadAhead& read_ahead = {});

  const RecordFile& file() const { return file_; }
  const Poll& poll() const { return poll_; }
  uint64_t offset() const { return offset_; }
  bool at_end() { return peek(1).empty(); }

  // The header of the chunk that starts at offset(). The input stays where it is.
  ChunkHeader header();
  // Reads on in the chunk's data, and returns whether the block headers on the way are sound. The
  // input must be at the chunk's start, or within its data.
  bool read_data(const ChunkHeader& chunk, MutableBytes out);
  // Moves forward. Returns false, and moves to the end, if the file ends sooner.
  bool move_to(uint64_t offset);

  // Moves from a chunk whose header is damaged to the next chunk that can be found, or to the end.
  // Row order depends on the rule, which docs/formats.md states.
  void find_next_chunk();

 private:
  // At least `size` bytes from offset() on, or all that are left. Valid until the next call.
  Bytes peek(size_t size);
  void drop(size_t size);

  const RecordFile& file_;
  const Poll& poll_;
  ReadWindow window_;
  uint64_t offset_;
};

}  // namespace fastread::riegeli
