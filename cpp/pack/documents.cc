#include "pack/documents.h"

#include <algorithm>
#include <atomic>

namespace fastread {

Documents::Documents(const Reader& reader, std::span<const uint64_t> numbers)
    : reader_(reader), records_(numbers.size() * reader.branches().size()) {
  for (size_t branch = 0; branch < reader.branches().size(); ++branch)
    reader.source(branch).locate(numbers, std::span(records_).subspan(branch * size(), size()));
}

void Documents::warm_cache() const {
  constexpr size_t kMostOfEach = 4 * kKiB;
  for (const RecordRef& record : records_) {
    const size_t size = record.data == nullptr ? 0 : std::min(record.size, kMostOfEach);
    for (size_t at = 0; at < size; at += kCacheLine) __builtin_prefetch(record.data + at);
  }
  // GCC takes a function that only prefetches for one with no effect, and drops calls to it.
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

Place Documents::place(size_t column, size_t row) const {
  const size_t branch = reader_.columns()[column].branch;
  return store(branch, row).place(record(branch, row));
}

void Documents::locate(size_t branch, size_t first, std::span<RecordRef> out) const {
  std::ranges::copy(records().subspan(branch * size() + first, out.size()), out.begin());
}

Decoded::Decoded(const Reader& reader, const Documents& documents, const Poll& poll,
                 size_t expected_bytes) {
  Stats unused;
  const AssemblyOptions options{.on_error = OnError::kSkip};
  const AssemblyContext context{reader, document_pool(), unused, options, poll};
  PartWriter writer(context, documents, batch, part);
  const size_t added = writer.begin();
  ColumnMemory memory(context.pool, batch.memory);
  for (size_t column = 0; expected_bytes != 0 && column < part.staging.size(); ++column) {
    Growable& values = part.staging[column].values;
    values.extend(expected_bytes, memory);
    values.cut_to(values.bytes().size() - expected_bytes);
  }
  writer.add(added, documents.size());
}

BufferPool& document_pool() {
  thread_local const std::shared_ptr<BufferPool> pool = [] {
    auto made = std::make_shared<BufferPool>();
    made->keep(4 * kMiB);
    return made;
  }();
  return *pool;
}

}  // namespace fastread
