#include "loader/gather.h"

#include "loader/downloads.h"
#include "order/draws.h"
#include "source/record_source.h"

namespace fastread {
namespace {

constexpr uint64_t kMostScanned = 100'000;
constexpr uint64_t kMostScannedUrls = 256;
constexpr uint64_t kMostScannedAtOnce = 128;

class GatheredRows final : public Rows {
 public:
  GatheredRows(const Reader& reader, std::span<const uint64_t> numbers, const Poll& poll,
               uint64_t seed)
      : numbers_(numbers.begin(), numbers.end()), key_(key_for(seed, 0, Draw::kRow)) {
    for (const Reader::Branch& branch : reader.branches()) {
      branches_.emplace_back(branch.source->gather(numbers, poll), 0);
      bytes_ += branches_.back().bytes();
    }
  }

  size_t size() const override { return numbers_.size(); }
  uint64_t bytes() const override { return bytes_; }
  void locate(size_t branch, size_t first, std::span<RecordRef> out) const override {
    branches_[branch].locate(0, first, out);
  }
  uint64_t draws(size_t row) const override { return derive(key_, numbers_[row]); }

 private:
  std::vector<uint64_t> numbers_;
  uint64_t key_;
  std::vector<OwnedRows> branches_;
  uint64_t bytes_ = 0;
};

// scan_rows() for files that may not have been counted.
void scan_records(const FileSet& files, uint64_t first, const Poll& poll, const VisitRow& visit) {
  uint64_t row = 0;
  for (size_t file = 0; file < files.size() && row < kMostScanned; ++file) {
    RecordStream stream(files[file], file, poll);
    for (; row < first && stream.skip();) ++row;
    for (; row >= first && row < kMostScanned; ++row) {
      std::vector<OwnedRecord> record(1);
      if (!stream.read(record[0])) break;
      if (!visit(std::make_shared<OwnedRows>(std::move(record), 0), 0)) return;
    }
  }
}

// Whether the files have more than that many records before any damage, which reading will report.
bool has_more_records(const RecordSource& records, uint64_t count, const Poll& poll) {
  try {
    const FileSet& files = records.files(poll);
    for (size_t file = 0; file < files.size(); ++file) {
      for (RecordStream stream(files[file], file, poll); stream.skip(); poll()) {
        if (count-- == 0) return true;
      }
    }
  } catch (const DataError&) {
    return false;
  }
  return false;
}

}  // namespace

void expect_batches_fit(const Reader& reader, uint64_t batch_size, uint64_t world,
                        const Poll& poll) {
  const uint64_t most = reader.most_rows_that_fit();
  if (batch_size <= most) return;
  const RecordSource* records = as_record_source(reader.source());
  if (records == nullptr || records->counted() || world > 1)
    return reader.expect_batch_fits(std::min(batch_size, ceil_div(reader.epoch_rows(poll), world)));
  if (has_more_records(*records, most, poll)) reader.expect_batch_fits(batch_size);
}

std::unique_ptr<Rows> gather_rows(const Reader& reader, std::span<const uint64_t> numbers,
                                  const Poll& poll, uint64_t seed) {
  const uint64_t rows = reader.source_rows(poll);
  if (std::ranges::any_of(numbers, [&](uint64_t number) { return number >= rows; }))
    throw std::out_of_range("row number out of range");
  return with_downloads(std::make_unique<GatheredRows>(reader, numbers, poll, seed), reader, poll);
}

void scan_rows(const Reader& reader, uint64_t first, const Poll& poll, const VisitRow& visit) {
  const RecordSource* records = as_record_source(reader.source());
  if (records != nullptr && !records->is_cut())
    return scan_records(records->files(poll), first, poll, visit);
  const uint64_t end =
      std::min(reader.epoch_rows(poll), reader.has_url_lists() ? kMostScannedUrls : kMostScanned);
  // In rounds that double, since the first row is likely to do.
  for (uint64_t count = 1; first < end; count = std::min(2 * count, kMostScannedAtOnce)) {
    std::vector<uint64_t> numbers(std::min(count, end - first));
    reader.order().rows({.source_rows = reader.source_rows(poll)}, first, numbers);
    const std::shared_ptr<const Rows> rows = gather_rows(reader, numbers, poll);
    for (size_t row = 0; row < rows->size(); ++row) {
      if (!visit(rows, row)) return;
    }
    first += numbers.size();
  }
}

}  // namespace fastread
