// The records of a list of files in one container format, such as fastread.tfrecords gives.
#pragma once

#include "base/lazy.h"
#include "formats/record_stream.h"
#include "net/downloader.h"
#include "source/chunk_reader.h"
#include "source/row_index.h"
#include "source/source.h"

namespace fastread {

// The one kind of source that a loader can also stream, with no index. Thread-safe.
class RecordSource final : public Source, public RecordStore {
 public:
  RecordSource(const PlanNode& plan, const Container& container);

  // Opens the files on first use.
  const FileSet& files(const Poll& poll) const;
  // The number of records in each file. They come from the footers if the files have those, or
  // else from the plan if it gives counts, or else from the index, which may take a scan.
  const RowIndex& counts(const Poll& poll) const;
  // counts(), or null if that would need a scan.
  const RowIndex* known_counts() const;
  // Throws DataError if the plan gives another count for this file, which must be open.
  void expect_count(size_t file, uint64_t records) const;
  // Whether some records are not rows. Only counts() can then tell which to read.
  bool is_cut() const { return !cuts_.slices.empty(); }
  // Whether the index costs so little, and saves so much, that even a read in order should have it.
  bool has_footers() const { return chunked_ && options_.damage == nullptr; }
  // For a progress bar: how many bytes of the files have been scanned, and how many there are.
  std::pair<uint64_t, uint64_t> progress() const;
  // Every span that salvage skips, with its file's path. The files are scanned first.
  std::vector<std::pair<std::string, Damage>> damage(const Poll& poll) const;
  // Skips forward to a row, which must lie ahead in the stream's file, and reads it.
  OwnedRecord read_row(RecordStream& stream, uint64_t row, const Poll& poll) const;

  std::vector<const RecordStore*> stores() const override { return {this}; }
  uint64_t rows(const Poll& poll) const override { return counts(poll).rows(); }
  bool counted() const override { return !given_counts_.empty() || known_counts() != nullptr; }
  bool indexed() const override { return index_.peek() != nullptr && opened().has_random_access(); }
  void build_index(const Poll& poll) const override { index(poll); }
  uint64_t mean_row_bytes() const override { return index_.peek()->mean_record_bytes(); }
  void locate(std::span<const uint64_t> rows, std::span<RecordRef> out) const override {
    index_.peek()->locate(rows, out);
  }
  // A file that is not seekable is read once, from its start up to the last row wanted from it.
  std::vector<OwnedRecord> gather(std::span<const uint64_t> rows, const Poll& poll) const override;

  const ValueFormat& format() const override { return values_; }
  void prefetch(std::span<RecordRef> records, const Reserve& reserve) const override;
  // Damaged framing is a fatal fault, since it casts doubt on the whole index.
  void fetch(std::span<RecordRef> records, std::span<Bytes> payloads, ReadBuffers& buffers,
             const Poll& poll) const override;
  // A payload that fails its checksum is only one bad row.
  void verify(std::span<const RecordRef> records, const KnownCrcs& crcs) const override;
  void expect_intact(std::span<const RecordRef> records) const override;
  bool read_part(const RecordRef& record, uint64_t offset, MutableBytes out) const override;
  std::optional<uint64_t> version(const Poll& poll) const override;
  void expect_unchanged(const Poll& poll) const override;
  std::vector<std::string> take_warnings() const override { return damage_.take_warnings(); }
  bool may_warn() const override { return options_.damage != nullptr; }

  uint64_t row_number(const RecordRef& record) const override {
    return known_counts()->row_of(record);
  }
  std::string_view name(const RecordRef& record) const override { return names_[record.file]; }
  Place place(const RecordRef& record) const override {
    return opened()[record.file].place(record.offset, record.number);
  }

 private:
  // Builds the index on first use, from the cache or by a scan.
  const RowIndex& index(const Poll& poll) const;
  std::unique_ptr<RecordFile> open_file(size_t file, const Poll& poll) const;
  std::unique_ptr<FileSet> open_files(const Poll& poll) const;
  std::unique_ptr<RowIndex> scan_files(const Poll& poll) const;
  // The record of a row of a seekable file, read at once if its chunk may not stay in memory.
  OwnedRecord gather_seekable(uint64_t row, const Poll& poll) const;
  // Runs `work` in a BackgroundTask that keeps this source alive, so that Ctrl-C can leave it
  // behind on storage that has stalled.
  void in_background(const Poll& poll, void (*work)(const RecordSource&, const Poll&)) const;
  // files(), for a caller who has a record and so knows that they are open.
  const FileSet& opened() const { return *files_.peek(); }

  const Container& container_;
  const ValueFormat& values_;
  const bool chunked_;
  std::vector<std::string> names_;
  std::vector<std::string> paths_;
  bool verify_;
  mutable DamageLog damage_;
  RecordOptions options_;
  std::unique_ptr<const Http> http_;
  FileCuts cuts_;
  Lazy<FileSet> files_;
  Lazy<RowIndex> index_;
  ChunkReader chunks_;
  std::vector<int64_t> given_counts_;
  Lazy<RowIndex> given_index_;
  mutable std::atomic<uint64_t> opened_files_{0};
  mutable std::atomic<uint64_t> scanned_bytes_{0};
};

// Null for any other kind of source.
inline const RecordSource* as_record_source(const Source& source) {
  return dynamic_cast<const RecordSource*>(&source);
}

}  // namespace fastread
