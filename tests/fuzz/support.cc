#include "support.h"

#include <sys/mman.h>
#include <unistd.h>

#include "allocation.h"
#include "kernels/kernels.h"
#include "loader/assembly.h"

namespace fastread {
namespace {

// Rows that are handed over in memory, as Examples.
class GivenExamples final : public Source, RecordStore {
 public:
  explicit GivenExamples(size_t stores) : stores_(stores) {}

  std::vector<const RecordStore*> stores() const override {
    return std::vector<const RecordStore*>(stores_, this);
  }
  uint64_t rows(const Poll&) const override { return 0; }
  uint64_t mean_row_bytes() const override { return 0; }
  void locate(std::span<const uint64_t>, std::span<RecordRef>) const override {}

  const ValueFormat& format() const override { return example_format(); }
  void fetch(std::span<RecordRef> records, std::span<Bytes> payloads, ReadBuffers&,
             const Poll&) const override {
    std::ranges::transform(records, payloads.begin(), &RecordRef::bytes);
  }
  uint64_t row_number(const RecordRef& record) const override { return record.number; }
  std::string_view name(const RecordRef&) const override { return "given"; }
  Place place(const RecordRef& record) const override { return {"given", 0, record.number}; }

 private:
  size_t stores_;
};

// Reads every byte, so that the sanitizer sees any that are out of bounds.
void touch(std::span<const Tensor> tensors) {
  for (const Tensor& tensor : tensors) {
    if (tensor.list) {
      touch(*tensor.list);
      continue;
    }
    kernels().crc32c({tensor.data<uint8_t>(), tensor.elements() * size_of(tensor.dtype)});
    for (size_t i = 0; is_string(tensor.dtype) && i < tensor.elements(); ++i)
      kernels().crc32c(as_bytes(tensor.data<std::string_view>()[i]));
  }
}

}  // namespace

void check(bool holds, std::source_location where) {
  if (holds) return;
  std::fprintf(stderr, "%s:%u: check failed\n", where.file_name(), where.line());
  std::abort();
}

std::string as_file(Bytes contents) {
  static const int descriptor = memfd_create("input", 0);
  check(ftruncate(descriptor, 0) == 0 &&
        pwrite(descriptor, contents.data(), contents.size(), 0) == std::ssize(contents));
  return concat("/proc/self/fd/", descriptor);
}

void read_with_columns(const PlanNode& plan, std::span<const Bytes> records) {
  // Two stores, which the records take in turn, so that the columns of a concat of two are read.
  const Reader reader(plan, {std::make_shared<GivenExamples>(2)});
  std::vector<OwnedRecord> owned(records.size());
  for (uint32_t i = 0; i < owned.size(); ++i)
    owned[i] = OwnedRecord(RecordRef{records[i].data(), records[i].size(), 0, i, 0, i % 2});
  Stats stats;
  const Batch batch = assemble_now(reader, std::make_shared<OwnedRows>(std::move(owned), 0), stats,
                                   {1, LoaderOptions(plan).on_error}, never_interrupt);
  touch(batch.outputs.tensors);
}

}  // namespace fastread

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  // As under a cap on memory. libFuzzer's own allocations must not fail.
  fastread::largest_allocation = 4 * fastread::kMiB;
  try {
    fastread::fuzz({data, size});
  } catch (const std::bad_alloc&) {
  }
  fastread::largest_allocation = SIZE_MAX;
  return 0;
}
