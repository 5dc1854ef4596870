// Reading a file's records from start to end.
#pragma once

#include <memory>

#include "formats/read_window.h"
#include "formats/record.h"
#include "formats/record_file.h"

namespace fastread {

// For one thread at a time. The file is opened at the first read, and must outlive the stream.
//
// Damage throws DataError, after which the stream must not be used. In a salvaged file, damage is
// skipped instead, and only the undamaged records are numbered.
class RecordStream final : Lookahead {
 public:
  static constexpr uint64_t kLargestCopy = kMiB;

  struct Options {
    // Whether records point into the file's mapping, if it can be mapped. Others are copied.
    bool map = false;
    // Where copies go, if not on the heap. It must outlive the records.
    Slabs* slabs = nullptr;
    // Whether copies into slabs bypass the CPU's cache, for records that will wait long. If so,
    // publish_uncached() must come before another thread reads them.
    bool bypass_cache = false;
    // Whether records of over kLargestCopy are left unread, with null `data`, where a seek allows
    // and no read has had to wait.
    bool defer_large_records = false;
    // How far the storage may fetch ahead.
    ReadAhead read_ahead = {};
    size_t buffer_bytes = 256 * kKiB;

    // The rest are for a seekable file. Bytes [begin, end) are read, and record `first_number`
    // starts at `begin`. In a chunked file that is the first record of a chunk, and `end` is
    // ignored.
    uint64_t begin = 0;
    uint64_t end = UINT64_MAX;
    uint64_t first_number = 0;
    // A hint that no record which starts at this offset or later will be asked for.
    uint64_t likely_end = UINT64_MAX;
  };

  // `poll` is called while the stream waits for the network.
  RecordStream(const RecordFile& file, size_t file_number, Poll poll, const Options& options);
  RecordStream(const RecordFile& file, size_t file_number, Poll poll)
      : RecordStream(file, file_number, std::move(poll), Options()) {}

  // Both return false at the end of the file.
  bool read(OwnedRecord& out) { return advance(&out); }
  bool skip() { return advance(nullptr); }

  // Has read() return false, and stay where it is, at a record that would take more memory than
  // this. Salvage ignores the limit.
  void limit_copies(uint64_t bytes) { largest_copy_ = bytes; }
  // After read() has returned false: the least that the limit must be, or 0 at the end of the file.
  uint64_t refused_bytes() const { return refused_bytes_; }
  // Gives back the memory that the stream can do without until its next read.
  void release_spare_memory() noexcept;

  // Touches some of the coming bytes of a mapped file, and says whether those had to be read from
  // storage. False for any other file, and soon after the last such probe.
  bool mapping_is_cold();
  // From now on, no record is mapped or left unread.
  void copy_all_records();

  // For a stream that begins at an arbitrary offset, before its first read. Moves to the first
  // bytes that look like a record, and returns their offset. It gives up at `before`, or a little
  // later. Failures throw a Fault, since no record is known yet. The stream will not salvage.
  uint64_t seek_to_likely_record(uint64_t before);

  // The number and offset of the next record. A chunked file has no such offset.
  uint64_t next_number() const { return next_.number; }
  uint64_t next_offset() const { return next_.offset; }
  // Where the previous record starts, or in a chunked file its chunk; and its size.
  uint64_t last_offset() const { return next_.offset - next_.size; }
  uint64_t last_size() const { return next_.size; }
  // Whether the record that read() gave last takes memory of its own.
  bool last_was_copied() const { return mapped_.empty() && next_.data != nullptr; }
  bool met_damage() const {
    return chunks_ ? chunks_->met_damage() : salvager_ && salvager_->met_damage();
  }

 private:
  Bytes peek(uint64_t at, size_t size) override;

  void open();
  // `out` is null to skip the record. Each next_*() is advance() for one way of reading.
  bool advance(OwnedRecord* out);
  bool next_mapped(OwnedRecord* out);
  bool next_buffered(OwnedRecord* out);
  bool next_salvaged(OwnedRecord* out);
  bool next_unpacked(OwnedRecord* out);
  // Seeks past the current record, if the stream can, and leaves the record unread.
  bool defer_record(OwnedRecord* out);
  // Consumes the current record from the window and the stream, into `copy` unless that is null.
  void consume_record(uint8_t* copy);
  // Makes `out` own the current record, and returns where its `copied` bytes are to go.
  uint8_t* allocate(OwnedRecord& out, uint64_t copied);
  // False at the end of the file.
  bool read_more();

  const RecordFile& file_;
  const FramedContainer* framed_;  // Null for a chunked file.
  Poll poll_;
  Options options_;
  RecordRef next_;
  uint64_t largest_copy_ = UINT64_MAX;
  uint64_t refused_bytes_ = 0;
  bool skipping_ = false;
  uint64_t next_probe_ = 0;  // The offset from which mapping_is_cold() looks again.
  std::optional<Slabs::Allocator> slabs_;

  // Once the file is open, exactly one of these four is set.
  Bytes mapped_;
  std::unique_ptr<ReadWindow> window_;
  std::unique_ptr<Salvager> salvager_;
  std::unique_ptr<ChunkStream> chunks_;
  uint64_t fetched_ = 0;  // The offset at which the window ends.
};

}  // namespace fastread
