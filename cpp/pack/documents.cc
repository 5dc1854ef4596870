#include "pack/documents.h"

#include <algorithm>

namespace fastread {

Documents::Documents(const Reader& reader, std::span<const uint64_t> numbers)
    : reader_(reader), records_(numbers.size() * reader.branches().size()) {
  for (size_t branch = 0; branch < reader.branches().size(); ++branch)
    reader.source(branch).locate(numbers, std::span(records_).subspan(branch * size(), size()));
}

Place Documents::place(size_t column, size_t row) const {
  const size_t branch = reader_.columns()[column].branch;
  return store(branch, row).place(record(branch, row));
}

void Documents::locate(size_t branch, size_t first, std::span<RecordRef> out) const {
  std::ranges::copy(records().subspan(branch * size() + first, out.size()), out.begin());
}

Decoded::Decoded(const Reader& reader, const Documents& documents, const Poll& poll) {
  Stats unused;
  const AssemblyOptions options{.on_error = OnError::kSkip};
  const AssemblyContext context{reader, document_pool(), unused, options, poll};
  PartWriter writer(context, documents, batch, part);
  writer.add(writer.begin(), documents.size());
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
