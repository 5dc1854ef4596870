#include "source/record_source.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/background_task.h"
#include "base/hash.h"
#include "base/machine.h"
#include "base/progress.h"
#include "base/redact.h"
#include "formats/chunk_table.h"
#include "formats/index_cache.h"
#include "formats/indexer.h"
#include "io/mapping.h"
#include "io/page_in.h"
#include "net/remote_file.h"
#include "net/url.h"
#include "plan/http_plan.h"

namespace fastread {
namespace {

constexpr size_t kRemoteOpeners = 64;

// Sets the `data` of each record that has none, unless `reserve` gives no memory.
template <typename ReserveMemory>
void read_unmapped(const FileSet& files, std::span<RecordRef> records,
                   const ReserveMemory& reserve) {
  size_t bytes = 0;
  for (const RecordRef& record : records) bytes += record.data == nullptr ? record.size : 0;
  uint8_t* at = bytes != 0 ? reserve(bytes) : nullptr;
  if (at == nullptr) return;
  for (size_t i = 0; i < records.size(); ++i) {
    if (records[i].data != nullptr) continue;
    // Records that lie side by side take one read.
    const RecordRef first = records[i];
    size_t size = 0;
    size_t end = i;
    while (end < records.size() && records[end].data == nullptr &&
           records[end].file == first.file && records[end].offset == first.offset + size)
      size += records[end++].size;
    files[first.file].random_access().read(first.offset, {at, size});
    for (RecordRef& record : records.subspan(i, end - i))
      record.data = std::exchange(at, at + record.size);
  }
}

// Gives pieces of the buffers, so that small records share one.
Reserve carving(ReadBuffers& buffers) {
  return [&buffers, spare = MutableBytes()](size_t size) mutable {
    if (spare.size() < size) spare = buffers.take(std::max(size, 32 * kKiB));
    return std::exchange(spare, spare.subspan(size)).data();
  };
}

Bytes payload_in(const RecordFile& file, const RecordRef& record) {
  try {
    if (const auto payload = file.container().payload(record.bytes(), record.offset))
      return *payload;
  } catch (const Fault&) {
    // The message would tell the user to salvage.
    if (!file.salvaged()) throw;
  }
  throw IndexCache().reject(file);
}

FileCuts cuts_of(const PlanNode& plan) {
  FileCuts cuts{{}, std::string(plan.has("counts_from") ? plan.text("counts_from") : "")};
  const std::vector<int64_t> skips = plan.integers("skips");
  const std::vector<int64_t> takes = plan.integers("takes");
  if (skips.size() != takes.size() ||
      (!skips.empty() && skips.size() != plan.texts("paths").size()))
    throw_bad_plan("skips");
  for (size_t file = 0; file < skips.size(); ++file) {
    if (skips[file] < 0 || takes[file] < -1) throw_bad_plan("skips");
    // A take of -1 becomes the largest count, which is the rest of the file.
    cuts.slices.push_back(
        {file, static_cast<uint64_t>(skips[file]), static_cast<uint64_t>(takes[file])});
  }
  return cuts;
}

}  // namespace

RecordSource::RecordSource(const PlanNode& plan, const Container& container)
    : container_(container),
      values_(plan.flag("keyless") ? whole_record_format() : container.values()),
      chunked_(dynamic_cast<const ChunkedContainer*>(&container) != nullptr),
      verify_(plan.flag("verify") || plan.flag("salvage")),
      http_(http_of(plan)),
      cuts_(cuts_of(plan)),
      given_counts_(plan.integers("counts")) {
  plan.expect_fields(
      "names paths verify salvage counts counts_from skips takes max_record_bytes http keyless");
  for (const std::string_view name : plan.texts("names")) names_.emplace_back(name);
  for (const std::string_view path : plan.texts("paths")) paths_.emplace_back(path);
  if (paths_.empty() || names_.size() != paths_.size()) throw_bad_plan("paths");
  if (!given_counts_.empty() &&
      (given_counts_.size() != paths_.size() || std::ranges::min(given_counts_) < 0))
    throw_bad_plan("counts");
  options_ = {plan.has("max_record_bytes")
                  ? plan.count("max_record_bytes")
                  : environment_number("FASTREAD_MAX_RECORD_BYTES", options_.max_record_bytes),
              plan.flag("salvage") ? &damage_ : nullptr, verify_};
}

void RecordSource::in_background(const Poll& poll,
                                 void (*work)(const RecordSource&, const Poll&)) const {
  BackgroundTask([this, work, owner = shared_from_this()](const Poll& task_poll) {
    work(*this, task_poll);
  }).wait(poll);
}

const FileSet& RecordSource::files(const Poll& poll) const {
  if (files_.peek() == nullptr) {
    const Poll showing = [&] {
      poll_with_progress(poll, {"Opening files", opened_files_, paths_.size()});
    };
    in_background(showing, [](const RecordSource& self, const Poll& task_poll) {
      self.files_.get([&] { return self.open_files(task_poll); });
    });
  }
  return opened();
}

std::unique_ptr<RecordFile> RecordSource::open_file(size_t file, const Poll& poll) const {
  const std::string& path = paths_[file];
  const bool remote = http_ && is_url(path);
  const std::string name = remote ? redacted_name(path) : names_[file];
  try {
    return std::make_unique<RecordFile>(
        name, path, remote ? open_remote_file(*http_, path, poll) : open_local_file(path),
        container_, options_, poll);
  } catch (const Fault& fault) {
    throw fault.at({name});
  }
}

std::unique_ptr<FileSet> RecordSource::open_files(const Poll& poll) const {
  std::vector<std::unique_ptr<RecordFile>> files(paths_.size());
  const std::shared_ptr<Client> keeps_connections = http_ ? http_->client() : nullptr;
  const IoDepth depth = http_ ? IoDepth{kRemoteOpeners, kRemoteOpeners} : local_io_depth();
  opened_files_ = 0;
  run_io_tasks(files.size(), depth, poll, [&](size_t file, IoTask& task) {
    files[file] = open_file(file, task.poll());
    ++opened_files_;
  });
  return std::make_unique<FileSet>(std::move(files));
}

const RowIndex& RecordSource::index(const Poll& poll) const {
  if (index_.peek() == nullptr) {
    const uint64_t bytes = files(poll).stored_bytes();
    const Poll showing = [&] {
      poll_with_progress(poll, {"Counting records", scanned_bytes_, bytes});
    };
    in_background(showing, [](const RecordSource& self, const Poll& task_poll) {
      self.index_.get([&] { return self.scan_files(task_poll); });
    });
  }
  return *index_.peek();
}

void RecordSource::expect_count(size_t file, uint64_t records) const {
  if (!given_counts_.empty() && std::cmp_not_equal(records, given_counts_[file]))
    throw wrong_count(opened()[file], static_cast<uint64_t>(given_counts_[file]), cuts_);
}

std::unique_ptr<RowIndex> RecordSource::scan_files(const Poll& poll) const {
  const FileSet& set = files(poll);
  scanned_bytes_ = 0;
  std::vector<FileIndex> found =
      index_files(set.all(), {.depth = set.scan_depth(), .bytes_done = &scanned_bytes_}, poll);
  for (size_t i = 0; i < found.size(); ++i) expect_count(i, found[i].records());
  return std::make_unique<RowIndex>(set, cuts_, std::move(found));
}

std::vector<std::pair<std::string, Damage>> RecordSource::damage(const Poll& poll) const {
  if (options_.damage != nullptr) index(poll);
  return damage_.all();
}

const RowIndex& RecordSource::counts(const Poll& poll) const {
  if (given_counts_.empty() || (has_footers() && files(poll).all_summarized())) return index(poll);
  return given_index_.get([&] {
    std::vector<FileIndex> given;
    given.reserve(given_counts_.size());
    for (const int64_t count : given_counts_) given.emplace_back(static_cast<uint64_t>(count));
    return std::make_unique<RowIndex>(files(poll), cuts_, std::move(given), /*from_user=*/true);
  });
}

const RowIndex* RecordSource::known_counts() const {
  return index_.peek() != nullptr ? index_.peek() : given_index_.peek();
}

std::pair<uint64_t, uint64_t> RecordSource::progress() const {
  const FileSet* files = files_.peek();
  return {scanned_bytes_, files != nullptr ? files->stored_bytes() : 0};
}

OwnedRecord RecordSource::read_row(RecordStream& stream, uint64_t row, const Poll& poll) const {
  const RecordRef wanted = known_counts()->find(row);
  while (stream.next_number() < wanted.number && stream.skip()) poll();
  OwnedRecord record;
  if (!stream.read(record)) throw known_counts()->mismatch(wanted.file);
  poll();
  return record;
}

std::optional<uint64_t> RecordSource::version(const Poll& poll) const {
  uint64_t hash = hash_text(container_.index_suffix(), verify_ ? 1 : 0);
  for (const RecordFile* file : files(poll).all()) {
    const Storage& storage = file->storage();
    if (!storage.has_version()) return std::nullopt;
    for (const uint64_t part :
         {IndexCache::key_of(*file), file->stored_bytes(),
          static_cast<uint64_t>(storage.stamp().modified_ns), uint64_t{file->fingerprint()}})
      hash = derive(hash, part);
    poll();
  }
  return hash;
}

void RecordSource::expect_unchanged(const Poll& poll) const {
  files(poll);
  in_background(poll, [](const RecordSource& self, const Poll& task_poll) {
    self.opened().expect_unchanged(task_poll);
  });
  Mapping::install_sigbus_handler();
}

OwnedRecord RecordSource::gather_seekable(uint64_t row, const Poll& poll) const {
  const RowIndex& index = *index_.peek();
  RecordRef record;
  index.locate({&row, 1}, {&record, 1});
  if (!opened().has_large_groups(record.file) || opened().keeps_chunks(record.file))
    return OwnedRecord(record);
  Block block;
  const Reserve reserve = [&](size_t size) {
    block = heap_block(OwnedRecord::kHeadSize + size);
    return block.get() + OwnedRecord::kHeadSize;
  };
  try {
    chunks_.read(&index, {&record, 1}, reserve, poll);
  } catch (const Fault& fault) {
    throw fault.at(place(record));
  }
  return {std::move(block), record};
}

std::vector<OwnedRecord> RecordSource::gather(std::span<const uint64_t> rows,
                                              const Poll& poll) const {
  const FileSet& files = this->files(poll);
  const bool streamed = std::ranges::none_of(files.all(), &RecordFile::seekable);
  const RowIndex& index = streamed ? counts(poll) : this->index(poll);
  Mapping::install_sigbus_handler();
  std::vector<size_t> order(rows.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t i) { return rows[i]; });

  std::vector<OwnedRecord> records(rows.size());
  std::unique_ptr<RecordStream> stream;
  const RecordRef* last = nullptr;  // The latest record from `stream`.
  for (const size_t i : order) {
    const RecordRef wanted = index.find(rows[i]);
    const RecordFile& file = files[wanted.file];
    if (file.seekable() && (!file.chunk_summary() || file.chunk_summary()->can_unpack_all)) {
      records[i] = gather_seekable(rows[i], poll);
      continue;
    }
    const ChunkTable* const chunks = index.chunks(wanted.file);
    const ChunkPlace start = chunks != nullptr ? chunks->chunk_of(wanted.number) : ChunkPlace();
    if (last == nullptr || last->file != wanted.file || last->number < start.first_record) {
      stream = std::make_unique<RecordStream>(
          file, wanted.file, poll,
          RecordStream::Options{.begin = start.offset, .first_number = start.first_record});
    } else if (last->number == wanted.number) {
      records[i] = OwnedRecord(*last);  // It points into the earlier copy.
      continue;
    }
    records[i] = read_row(*stream, rows[i], poll);
    last = &records[i].ref();
  }
  return records;
}

void RecordSource::prefetch(std::span<RecordRef> records, const Reserve& reserve) const {
  try {
    if (chunked_) return chunks_.prefetch(index_.peek(), records, reserve);
    for (const RecordRef& record : records) {
      opened()[record.file].expect_allowed(record.size);
      if (record.data != nullptr) page_in(record.bytes());
    }
    read_unmapped(opened(), records, reserve);
  } catch (const Fault&) {  // NOLINT(bugprone-empty-catch): fetch() meets it again.
  }
}

void RecordSource::fetch(std::span<RecordRef> records, std::span<Bytes> payloads,
                         ReadBuffers& buffers, const Poll& poll) const {
  const FileSet& files = opened();
  try {
    if (chunked_) {
      chunks_.read(index_.peek(), records, carving(buffers), poll);
    } else {
      for (const RecordRef& record : records) files[record.file].expect_allowed(record.size);
      read_unmapped(files, records, [&](size_t size) { return buffers.take(size).data(); });
    }
    for (size_t i = 0; i < records.size(); ++i)
      payloads[i] = payload_in(files[records[i].file], records[i]);
  } catch (Fault& fault) {
    throw std::move(fault).fatal();
  }
}

void RecordSource::verify(std::span<const RecordRef> records, const KnownCrcs& crcs) const {
  if (chunked_) {
    // Unpacking has done the checks, and left the outcome in each record.
    for (const RecordRef& record : records) container_.verify(record.bytes(), crcs);
    return;
  }
  for (const RecordRef& record : records) {
    const RecordFile& file = opened()[record.file];
    // This catches a mapped file that was cut within the record, with or without checksums.
    if (record.bytes().back() == 0 && file.seekable())
      file.random_access().expect_mapped_up_to(record.offset + record.size);
    try {
      if (verify_) container_.verify(record.bytes(), crcs);
    } catch (const Fault&) {
      // Salvage has verified the record before, so the file has changed since.
      if (file.salvaged()) throw IndexCache().reject(file);
      throw;
    }
  }
}

bool RecordSource::read_part(const RecordRef& record, uint64_t offset, MutableBytes out) const {
  if (chunked_ && record.data == nullptr) return false;
  if (offset > record.size || out.size() > record.size - offset) return false;
  if (record.data != nullptr) {
    copy_bytes(record.bytes().subspan(offset, out.size()), out.data());
  } else {
    opened()[record.file].random_access().read(record.offset + offset, out);
  }
  return true;
}

void RecordSource::expect_intact(std::span<const RecordRef> records) const {
  if (!Mapping::any_torn()) return;
  for (const RecordRef& record : records) {
    const RecordFile& file = opened()[record.file];
    if (file.seekable()) file.random_access().expect_mapping_intact();
  }
}

}  // namespace fastread
