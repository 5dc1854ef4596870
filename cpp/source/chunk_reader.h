// Random access to the records of chunked files.
#pragma once

#include <sys/types.h>

#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "source/record_store.h"
#include "source/row_index.h"

namespace fastread {

// Unpacks located records. A chunk of one record is decompressed straight into the caller's memory.
// Any other is kept, so that its other records cost a copy: for good if FileSet::keeps_chunks(),
// and otherwise until 32 MiB of newer chunks have come.
//
// A RecordSource owns it. Thread-safe, and usable after a fork.
class ChunkReader {
 public:
  // Sets the `data` and `size` of each record that has no data, unless `reserve` gives no memory.
  // `index` may be null if all have data. Throws a Fault for damage that is more than a Flaw.
  void read(const RowIndex* index, std::span<RecordRef> records, const Reserve& reserve,
            const Poll& poll) const;
  // Like read(), but a mapped chunk of one record is only brought into the page cache.
  void prefetch(const RowIndex* index, std::span<RecordRef> records, const Reserve& reserve) const;

 private:
  struct Unpacked {
    std::vector<uint8_t> payloads;
    std::vector<uint64_t> ends;
    Flaw flaw = Flaw::kNone;

    uint64_t bytes() const;
  };
  using Key = std::pair<uint32_t, uint64_t>;  // A file, and the offset of a chunk.
  struct Entry {
    std::shared_ptr<const Unpacked> chunk;  // Null while a thread is unpacking it.
    pid_t unpacker = 0;                     // That thread's process.
  };

  std::shared_ptr<const Unpacked> unpacked(const FileSet& files, uint32_t file,
                                           const ChunkPlace& place, const Poll& poll) const;
  void remember(Key key, const std::shared_ptr<const Unpacked>& chunk, bool for_good) const;

  // All are guarded by global_mutex().
  mutable std::map<Key, Entry> entries_;
  mutable std::deque<Key> recent_;  // The entries that are not kept for good, oldest first.
  mutable uint64_t recent_bytes_ = 0;
  mutable uint64_t kept_bytes_ = 0;
};

}  // namespace fastread
