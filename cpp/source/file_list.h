// fastread.files and image_folder: one row for each file or URL of a list.
#pragma once

#include "net/download_cache.h"
#include "net/downloader.h"
#include "source/file_columns.h"
#include "source/source.h"

namespace fastread {

// A file is not looked at until its row is read. Thread-safe.
class FileList final : public Source, public RecordStore {
 public:
  explicit FileList(const PlanNode& plan);

  // Null unless some rows are URLs.
  const Http* http() const { return http_.get(); }
  // The URL to download ahead of fetch(). Empty for a local file, and for a URL in the cache.
  std::string_view url_to_download(const RecordRef& record) const;

  std::vector<const RecordStore*> stores() const override { return {this}; }
  uint64_t rows(const Poll& /*poll*/) const override { return starts_.size() - 1; }
  uint64_t mean_row_bytes() const override { return unread_ ? kUnreadBytes : kGuessedBytes; }
  void locate(std::span<const uint64_t> rows, std::span<RecordRef> out) const override;

  const ValueFormat& format() const override {
    return columns_ ? *columns_ : whole_record_format();
  }
  void prefetch(std::span<RecordRef> records, const Reserve& reserve) const override;
  void fetch(std::span<RecordRef> records, std::span<Bytes> payloads, ReadBuffers& buffers,
             const Poll& poll) const override;
  void expect_intact(std::span<const RecordRef> records) const override;
  // Downloads are cached only once they have been decoded, so that no error page is.
  void accept(std::span<const RecordRef> records, std::span<const Bytes> payloads) const override;
  bool read_part(const RecordRef& record, uint64_t offset, MutableBytes out) const override;
  // Looks at every file.
  std::optional<uint64_t> version(const Poll& poll) const override;
  void expect_unchanged(const Poll& poll) const override;

  uint64_t row_number(const RecordRef& record) const override { return record.number; }
  std::string_view name(const RecordRef& record) const override;
  Place place(const RecordRef& record) const override;
  DataError error(const Fault& fault, const RecordRef& record) const override;

 private:
  // Stands for a file's size until it is read. It is enough that workers take one file at a time.
  static constexpr uint64_t kGuessedBytes = 64 * kKiB;
  static constexpr uint64_t kUnreadBytes = 256;

  bool is_remote(const RecordRef& record) const;
  std::string path_of(const RecordRef& record) const;
  std::string cache_key(const RecordRef& record) const;
  // Sets the record's `data` and `size`, unless `reserve` gives no memory.
  void read_file(RecordRef& record, const Reserve& reserve) const;
  Bytes read_url(const RecordRef& record, ReadBuffers& buffers, const Poll& poll) const;

  std::string names_;              // Each ends with a zero byte.
  std::vector<size_t> starts_{0};  // Of each name, and then the end.
  std::string folder_;             // Where relative names start from. It ends with a slash.
  bool unread_;                    // For a scan of the columns alone. Every file then seems empty.
  std::unique_ptr<const FileColumns> columns_;  // Null if no table comes with the files.
  std::unique_ptr<const Http> http_;
  DownloadCache cache_;
};

// Null unless the store is a list in which some rows are URLs.
inline const FileList* as_url_list(const RecordStore& store) {
  const auto* list = dynamic_cast<const FileList*>(&store);
  return list != nullptr && list->http() != nullptr ? list : nullptr;
}

}  // namespace fastread
