#include "source/row_index.h"

#include <unistd.h>

#include <thread>

#include "formats/chunk_table.h"
#include "formats/index_cache.h"
#include "formats/indexer.h"

namespace fastread {

RowIndex::RowIndex(const FileSet& files, const FileCuts& cuts, std::vector<FileIndex> indexes,
                   bool from_user)
    : files_(files),
      cuts_(cuts),
      indexes_(std::move(indexes)),
      first_rows_{0},
      from_user_(from_user) {
  uint64_t all_records = 0;
  uint64_t bytes = 0;
  for (size_t file = 0; file < indexes_.size(); ++file) {
    // A salvaged file can have fewer records than its slice was made for.
    const FileSlice slice = is_cut() ? cuts.slices[file] : FileSlice();
    const uint64_t first = std::min(slice.first, records(file));
    first_records_.push_back(first);
    first_rows_.push_back(first_rows_.back() + std::min(slice.count, records(file) - first));
    all_records += records(file);
    bytes += chunks(file) != nullptr ? chunks(file)->unpacked_bytes() : files[file].stored_bytes();
  }
  mean_record_bytes_ = bytes / std::max<uint64_t>(all_records, 1);
}

std::vector<FileSlice> RowIndex::in_records(std::vector<FileSlice> slices) const {
  for (FileSlice& slice : slices) {
    const Span rows = kept(slice.file);
    if (rows.size() == records(slice.file)) continue;
    slice.count = std::min(slice.count, rows.size());
    slice.first += rows.begin;
  }
  return slices;
}

DataError wrong_count(const RecordFile& file, uint64_t given, const FileCuts& cuts) {
  if (!cuts.counts_from.empty()) {
    return {{file.name()},
            concat("the file does not hold the ", given, " records that ", cuts.counts_from,
                   " says; copy or prepare the dataset again, or read what is there with "
                   "salvage=True")};
  }
  return {{file.name()},
          concat("the file does not hold the ", given,
                 " records that counts= says; fix the number, or delete its .json sidecar")};
}

DataError RowIndex::mismatch(size_t file) const {
  if (from_user_) return wrong_count(files_[file], records(file), cuts_);
  return IndexCache().reject(files_[file]).at({files_[file].name()});
}

RecordRef RowIndex::find(uint64_t row) const {
  const size_t file = find_range(first_rows_, row);
  return {.number = row - first_rows_[file] + first_records_[file],
          .file = static_cast<uint32_t>(file)};
}

const RowIndex& RowIndex::rebuilt() const {
  // Many workers meet the damage at once, and one is enough. A mutex could be left locked by a
  // fork.
  while (rebuilt_.peek() == nullptr && rebuilder_.exchange(getpid()) == getpid())
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  try {
    return rebuilt_.get([&] {
      auto index = std::make_unique<RowIndex>(
          files_, cuts_,
          index_files(files_.all(), {.depth = files_.scan_depth(), .check_cache = true},
                      never_interrupt));
      for (size_t file = 0; file < files_.size(); ++file) {
        if (index->records(file) != records(file)) throw mismatch(file);
      }
      return index;
    });
  } catch (...) {
    rebuilder_ = 0;
    throw;
  }
}

Extent RowIndex::extent(size_t file, uint64_t record) const {
  for (const RowIndex* index = this;; index = &index->rebuilt()) {
    if (const std::optional<Extent> found = index->indexes_[file].extent(record)) [[likely]]
      return *found;
  }
}

uint64_t RowIndex::offset(size_t file, uint64_t record) const {
  if (record < records(file)) return extent(file, record).offset;
  if (record == 0) return 0;
  const Extent last = extent(file, record - 1);
  return last.offset + last.size;
}

void RowIndex::locate_in_chunks(std::span<const uint64_t> rows, std::span<RecordRef> out) const {
  for (size_t i = 0; i < rows.size(); ++i) {
    out[i] = find(rows[i]);
    chunks(out[i].file)->prefetch(out[i].number);
  }
  for (RecordRef& record : out) {
    record.offset = chunks(record.file)->chunk_of(record.number).offset;
    record.size = chunks(record.file)->mean_record_bytes();
  }
}

void RowIndex::locate(std::span<const uint64_t> rows, std::span<RecordRef> out) const {
  if (files_[0].chunked() != nullptr) return locate_in_chunks(rows, out);
  for (size_t i = 0; i < rows.size(); ++i) {
    out[i] = find(rows[i]);
    indexes_[out[i].file].prefetch(out[i].number);
  }
  for (RecordRef& record : out) {
    const Extent found = extent(record.file, record.number);
    record.offset = found.offset;
    record.size = found.size;
    if (!files_.should_map()) continue;
    try {
      const Bytes mapped = files_[record.file].random_access().mapped();
      if (!mapped.empty()) record.data = &mapped[record.offset];
    } catch (const Fault& fault) {
      throw fault.at(files_[record.file].place(record.offset, record.number));
    }
  }
}

}  // namespace fastread
