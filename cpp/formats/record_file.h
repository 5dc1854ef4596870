// One file of records.
#pragma once

#include <string>

#include "formats/chunked_container.h"
#include "formats/damage.h"
#include "io/storage.h"

namespace fastread {

// How a source wants its files read.
struct RecordOptions {
  uint64_t max_record_bytes = uint64_t{1} << 30;
  // If given, damage is skipped and noted here. It outlives the files.
  DamageLog* damage = nullptr;
  bool verify = true;  // Whether a chunk's hash is checked when the chunk is unpacked.
};

// Joins a file's storage, compression and container. A FileSet owns it. Thread-safe. Failures throw
// a Fault.
class RecordFile {
 public:
  // `name` is what users are shown. `path` is what `storage` was opened from.
  RecordFile(std::string name, std::string path, std::unique_ptr<Storage> storage,
             const Container& container, RecordOptions options = {},
             const Poll& poll = never_interrupt);

  const std::string& name() const { return name_; }
  const std::string& path() const { return path_; }
  const Storage& storage() const { return *storage_; }
  const Container& container() const { return container_; }
  // The container under its own interface. Either framed() or chunked() is null.
  const FramedContainer* framed() const { return framed_; }
  const ChunkedContainer* chunked() const { return chunked_; }
  // Set for a chunked file, unless its storage has no ranges.
  const std::optional<ChunkSummary>& chunk_summary() const { return chunk_summary_; }
  // Tells apart files of one size, and stays the same when a file moves.
  uint32_t fingerprint() const;
  const RecordOptions& options() const { return options_; }
  bool salvaged() const { return options_.damage != nullptr; }

  // The size as stored, or an upper bound if a server does not tell.
  uint64_t stored_bytes() const { return stored_bytes_; }
  // An upper bound on the size after decompression.
  uint64_t most_bytes() const;
  // A guess at the number of records in an uncompressed file. It is 0 if there is none.
  uint64_t likely_records() const {
    return chunk_summary_ ? chunk_summary_->records : stored_bytes_ / start_.likely_record_bytes;
  }
  Compression compression() const { return start_.compression; }
  bool compressed() const { return compression() != Compression::kNone; }

  // Whether streaming the records takes decompression, of the file or of its chunks.
  bool needs_decompression() const { return compressed() || chunked_ != nullptr; }

  // Whether a record can be read without those before it. If not, only stream() works.
  bool seekable() const { return random_access_ != nullptr; }
  const RandomAccess& random_access() const { return *random_access_; }
  // The uncompressed bytes. A range that is not the whole needs an uncompressed file, and storage
  // with ranges.
  std::unique_ptr<ByteStream> stream(uint64_t begin, uint64_t end, const Poll& poll,
                                     const ReadAhead& read_ahead = {}) const;

  // Throws if a record of this size is over max_record_bytes.
  void expect_allowed(uint64_t record_size) const {
    if (record_size > largest_record_) refuse(record_size);
  }

  Place place(uint64_t offset, uint64_t record) const { return {name_, offset, record}; }

 private:
  [[noreturn]] void refuse(uint64_t record_size) const;

  std::string name_;
  std::string path_;
  std::unique_ptr<Storage> storage_;
  const Container& container_;
  const FramedContainer* framed_;
  const ChunkedContainer* chunked_;
  RecordOptions options_;
  uint64_t stored_bytes_;
  uint64_t largest_record_;
  Container::Start start_;
  const RandomAccess* random_access_;
  std::optional<ChunkSummary> chunk_summary_;
};

}  // namespace fastread
