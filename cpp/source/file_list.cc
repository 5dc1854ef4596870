#include "source/file_list.h"

#include <algorithm>

#include "base/hash.h"
#include "io/io_tasks.h"
#include "net/url.h"
#include "plan/http_plan.h"

namespace fastread {
namespace {

const SourceKind kFiles("files", construct_source<FileList>);

}  // namespace

FileList::FileList(const PlanNode& plan)
    : names_(plan.text("names")),
      folder_(plan.text("folder")),
      unread_(plan.flag("unread")),
      http_(unread_ ? nullptr : http_of(plan)),
      cache_(http_ ? http_->options().cache : "") {
  plan.expect_fields("names folder http table unread");
  for (size_t end = 0; (end = names_.find('\0', end)) != std::string::npos;)
    starts_.push_back(++end);
  if (starts_.size() == 1) throw_bad_plan("names");
  if (plan.has("table"))
    columns_ = std::make_unique<FileColumns>(plan.node("table"), starts_.size() - 1);
}

std::string_view FileList::url_to_download(const RecordRef& record) const {
  const bool wanted = is_remote(record) && !(cache_.enabled() && cache_.has(cache_key(record)));
  return wanted ? name(record) : std::string_view();
}

void FileList::locate(std::span<const uint64_t> rows, std::span<RecordRef> out) const {
  for (size_t i = 0; i < rows.size(); ++i) out[i] = {.size = mean_row_bytes(), .number = rows[i]};
}

void FileList::prefetch(std::span<RecordRef> records, const Reserve& reserve) const {
  for (RecordRef& record : records) {
    try {
      if (!unread_ && !is_remote(record)) read_file(record, reserve);
    } catch (const Fault&) {  // NOLINT(bugprone-empty-catch): fetch() meets it again.
    }
  }
}

void FileList::fetch(std::span<RecordRef> records, std::span<Bytes> payloads, ReadBuffers& buffers,
                     const Poll& poll) const {
  expect_intact(records);
  if (unread_) {
    std::ranges::fill(payloads, Bytes());
    return;
  }
  for (size_t i = 0; i < records.size(); ++i) {
    RecordRef record = records[i];
    if (is_remote(record)) {
      payloads[i] = read_url(record, buffers, poll);
    } else {
      if (record.data == nullptr)
        read_file(record, [&](size_t size) { return buffers.take(size).data(); });
      payloads[i] = record.bytes();
    }
    records[i].size = payloads[i].size();
  }
}

void FileList::expect_intact(std::span<const RecordRef> records) const {
  if (columns_) columns_->store().expect_intact(records);
}

void FileList::expect_unchanged(const Poll& poll) const {
  if (columns_) columns_->store().expect_unchanged(poll);
}

void FileList::accept(std::span<const RecordRef> records, std::span<const Bytes> payloads) const {
  for (size_t i = 0; cache_.enabled() && i < records.size(); ++i) {
    if (records[i].download != nullptr) cache_.save(cache_key(records[i]), payloads[i]);
  }
}

bool FileList::read_part(const RecordRef& record, uint64_t offset, MutableBytes out) const {
  if (is_remote(record)) return false;
  File(path_of(record)).read(offset, out);
  return true;
}

std::optional<uint64_t> FileList::version(const Poll& poll) const {
  if (http_ || columns_) return std::nullopt;
  std::atomic<uint64_t> sum{0};
  run_io_tasks(rows(poll), local_io_depth(), poll, [&](size_t row, IoTask& /*task*/) {
    const std::string path = path_of({.number = row});
    FileStamp stamp;
    try {
      stamp = File(path).stamp();
    } catch (const Fault&) {  // NOLINT(bugprone-empty-catch): it is a bad row when it is read.
    }
    sum +=
        derive(derive(hash_text(path, row), stamp.size), static_cast<uint64_t>(stamp.modified_ns));
  });
  return sum.load();
}

std::string_view FileList::name(const RecordRef& record) const {
  const size_t start = starts_[record.number];
  return std::string_view(names_).substr(start, starts_[record.number + 1] - start - 1);
}

Place FileList::place(const RecordRef& record) const {
  return {std::string(is_remote(record) ? trimmed(name(record)) : name(record)), std::nullopt,
          record.number};
}

// A fault with a key is worded to follow that key. A whole file has none, so "the file" stands in.
DataError FileList::error(const Fault& fault, const RecordRef& record) const {
  if (columns_ && !fault.key().value_or("").empty()) return fault.at(place(record));
  return {place(record), concat(fault.key() ? "the file " : "", fault.what())};
}

bool FileList::is_remote(const RecordRef& record) const { return http_ && is_url(name(record)); }

std::string FileList::path_of(const RecordRef& record) const {
  return std::string(name(record).starts_with('/') ? "" : folder_).append(name(record));
}

std::string FileList::cache_key(const RecordRef& record) const {
  return std::string(name(record)) + http_->cache_scope(name(record));
}

void FileList::read_file(RecordRef& record, const Reserve& reserve) const {
  const std::string_view given = name(record);
  if (trimmed(given).empty()) throw Fault("the entry is blank; remove it from the list");
  thread_local std::string path;
  path.assign(given.starts_with('/') ? std::string_view() : folder_).append(given);
  const File file(path);
  uint8_t* const content = reserve(file.stamp().size);
  if (content == nullptr) return;
  file.read(0, {content, file.stamp().size});
  record.data = content;
  record.size = file.stamp().size;
}

Bytes FileList::read_url(const RecordRef& record, ReadBuffers& buffers, const Poll& poll) const {
  if (record.download != nullptr) return record.download->content();
  const std::string key = cache_key(record);
  const auto reserve = [&](size_t size) { return buffers.take(size).data(); };
  if (const std::optional<Bytes> cached = cache_.load(key, reserve)) return *cached;
  // The cache entry was damaged, or has been deleted since url_to_download() saw it.
  cache_.drop(key);
  const Download download = Downloader(*http_).fetch({std::string(name(record))}, poll);
  const MutableBytes copy = buffers.take(download->content().size());
  copy_bytes(download->content(), copy.data());
  return copy;
}

}  // namespace fastread
