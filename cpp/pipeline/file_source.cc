// One row for each file of a list. A file is not looked at until its row is read.
#include "pipeline/source.h"

namespace fastread {
namespace {

// Stands for a size that is not known yet. It is more than a tile takes, so a tile has one file.
constexpr uint64_t kGuessedBytes = 64 * kKiB;

class FileSource final : public Source {
 public:
  explicit FileSource(const PlanNode& plan)
      : names_(plan.text("names")), folder_(plan.text("folder")) {
    for (size_t end = 0; (end = names_.find('\0', end)) != std::string::npos;)
      starts_.push_back(++end);
    if (starts_.size() == 1) throw_bad_plan("names");
  }

  uint64_t rows(const Poll& /*poll*/) const override { return starts_.size() - 1; }
  bool counted() const override { return true; }
  uint64_t mean_row_bytes() const override { return kGuessedBytes; }
  uint64_t row_number(const RecordRef& record) const override { return record.file; }

  void locate(std::span<const uint64_t> rows, RecordRef* out) const override {
    for (const uint64_t row : rows) *out++ = ref_of(row);
  }

  std::vector<HeldRecord> gather(std::span<const uint64_t> rows,
                                 const Poll& /*poll*/) const override {
    std::vector<HeldRecord> records(rows.size());
    for (size_t i = 0; i < rows.size(); ++i) records[i].ref = ref_of(rows[i]);
    return records;
  }

  void scan(const std::function<bool(const RecordRef&)>& visit) const override {
    for (size_t row = 0; row + 1 < starts_.size() && visit(ref_of(row));) ++row;
  }

  void fetch(std::span<RecordRef> records, Bytes* contents, ReadBuffer& buffer) const override {
    thread_local std::string path;
    RecordRef& record = records.front();
    const std::string_view own = name(record);
    path.assign(own.empty() || own.starts_with('/') ? std::string_view() : folder_).append(own);
    const File file(path);
    record.size = file.stamp().size;
    const MutableBytes content(buffer.reserve(record.size), record.size);
    file.read(0, content);
    *contents = content;
  }

  std::string_view name(const RecordRef& record) const override {
    return std::string_view(names_).substr(starts_[record.file],
                                           starts_[record.file + 1] - starts_[record.file] - 1);
  }

  Place place(const RecordRef& record) const override {
    return {std::string(name(record)), std::nullopt, record.file};
  }

  // A whole file has no key, so it takes the key's place in the sentence.
  DataError blame(const Fault& fault, const RecordRef& record) const override {
    return {place(record), concat(fault.key() ? "the file " : "", fault.what())};
  }

 private:
  static RecordRef ref_of(uint64_t row) { return {.size = kGuessedBytes, .file = row}; }

  std::string names_;   // Each ends with a zero byte.
  std::string folder_;  // Where relative names start from, ending with a slash.
  std::vector<size_t> starts_{0};
};

}  // namespace

std::unique_ptr<Source> file_source(const PlanNode& plan) {
  return std::make_unique<FileSource>(plan);
}

}  // namespace fastread
