#include "pipeline/rows.h"

#include <algorithm>
#include <numeric>

#include "tfrecord/index_cache.h"

namespace fastread {

HeldRows::HeldRows(std::vector<HeldRecord> records) : records_(std::move(records)) {
  for (const HeldRecord& record : records_) bytes_ += record.ref.size;
}

void HeldRows::locate(size_t first, std::span<RecordRef> out) const {
  for (size_t i = 0; i < out.size(); ++i) out[i] = records_[first + i].ref;
}

std::unique_ptr<Rows> gather_rows(const Source& source, std::span<const uint64_t> numbers,
                                  const Poll& poll) {
  const FileSet& files = source.files(poll);
  const RowIndex& index = source.index(poll);
  std::vector<size_t> order(numbers.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t i) { return numbers[i]; });

  std::vector<HeldRecord> records(numbers.size());
  std::unique_ptr<RecordStream> stream;
  const RecordRef* last = nullptr;  // The last record taken from `stream`.
  for (const size_t i : order) {
    if (numbers[i] >= index.rows()) throw std::out_of_range("row number out of range");
    const RecordRef wanted = index.find(numbers[i]);
    const RecordFile& file = files[wanted.file];
    if (!file.compressed()) {
      index.locate(numbers.subspan(i, 1), &records[i].ref);
      continue;
    }
    if (last == nullptr || last->file != wanted.file) {
      stream = std::make_unique<RecordStream>(file, wanted.file, false);
    } else if (last->number == wanted.number) {
      records[i].ref = *last;
      continue;
    }
    while (stream->records() < wanted.number && stream->skip()) poll();
    if (!stream->read(records[i])) throw IndexCache().reject(file).at({file.name()});
    last = &records[i].ref;
  }
  return std::make_unique<HeldRows>(std::move(records));
}

}  // namespace fastread
