#include "table/samples.h"

#include <algorithm>

#include "base/hash.h"
#include "kernels/kernels.h"
#include "table/cell_reader.h"

namespace fastread {
namespace {

constexpr uint64_t kRowsHashed = 1024;
constexpr uint64_t kRowsMeasured = 16;
constexpr size_t kBytesHashed = 4 * kKiB;  // Of each end of a run.
// A column whose sampled rows hold this much is sampled no further.
constexpr uint64_t kMostSampledBytes = uint64_t{1} << 30;

// Calls `visit` with each run of bytes in up to `most` rows, which include the first and the last.
// A null or a damaged value is one empty run. Returns how many rows were visited.
template <typename Visit>
uint64_t sample_column(const Table& table, const StoredColumn& column, uint64_t most,
                       const Visit& visit) {
  if (!column.problem.empty() || column.is_struct) return 0;
  const uint64_t count = std::min(table.rows(), most);
  CellReader cells;
  uint64_t done = 0;
  for (uint64_t bytes = 0; done < count && bytes < kMostSampledBytes; ++done, cells.release()) {
    const auto row = static_cast<uint64_t>(__uint128_t{done} * (table.rows() - 1) /
                                           std::max<uint64_t>(count - 1, 1));
    Value value;
    try {
      value = cells.value(cells.entry_of(column, table.stored_row(row))).flat();
    } catch (const Fault&) {
      bytes += kMostSampledBytes / kRowsMeasured;  // It may have taken long to refuse.
    }
    bytes += value.bytes().size();
    if (value.kind() == ValueKind::kBytes)
      value.for_each_run(visit);
    else
      visit(value.bytes());
  }
  return done;
}

}  // namespace

uint64_t table_fingerprint(const Table& table) {
  uint64_t sum = table.rows();  // A sum, so that the order of the columns does not count.
  for (const StoredColumn& column : table.columns()) {
    uint64_t hash = hash_text(name_of(column.dtype), hash_text(column.name));
    sample_column(table, column, kRowsHashed, [&](Bytes run) {
      const size_t size = std::min(run.size(), kBytesHashed);
      hash = derive(derive(hash, run.size()), kernels().crc32c(run.first(size)));
      if (size < run.size()) hash = derive(hash, kernels().crc32c(run.last(size)));
    });
    sum += mix(hash);
  }
  return sum;
}

uint64_t table_row_bytes(const Table& table) {
  uint64_t total = 1;
  for (const StoredColumn& column : table.columns()) {
    uint64_t bytes = 0;
    const uint64_t rows =
        sample_column(table, column, kRowsMeasured, [&](Bytes run) { bytes += run.size(); });
    total += bytes / std::max<uint64_t>(rows, 1);
  }
  return total;
}

}  // namespace fastread
