// ArrayRecord as a container. A record's payload is usually an Example.
#include "base/hash.h"
#include "formats/array_record/file_reader.h"
#include "formats/array_record/unpack.h"

namespace fastread::riegeli {
namespace {

// With no footer to say more, the first chunk stands for all.
void guess_groups(const RecordFile& file, const Poll& poll, ChunkSummary& summary) {
  if (!file.seekable() || file.stored_bytes() <= kMostHeaderBytes) return;
  ChunkInput input(file, kMostHeaderBytes, 2 * kMostHeaderBytes, poll);
  try {
    const ChunkHeader first = input.header();
    summary.add(first.entry());
    const uint64_t chunks = ceil_div(file.stored_bytes(), first.end() - first.offset);
    summary.grouped_bytes *= std::min(chunks, kMostUnpackedBytes);
  } catch (const BrokenFile&) {
    summary.add({.records = 2, .payload_bytes = kMostUnpackedBytes});
  }
}

class ArrayRecordContainer final : public ChunkedContainer {
 public:
  const ValueFormat& values() const override { return example_format(); }
  std::string_view index_suffix() const override { return ".chunks"; }
  std::string_view cure_for_damage() const override { return kDamageCure; }

  ChunkSummary summarize(const RecordFile& file, const Poll& poll) const override {
    ChunkSummary summary;
    try {
      Footer footer(file, poll);
      // The usual file has a record in each chunk, and then its entries would tell nothing.
      if (footer.counts().records != footer.counts().chunks)
        footer.for_each_entry([&](const ChunkEntry& chunk) { summary.add(chunk); });
      summary.records = footer.counts().records;
      summary.footer_offset = footer.header().offset;
      summary.fingerprint = derive(footer.header().data_hash, summary.footer_offset);
    } catch (const BrokenFile& fault) {
      summary = {.footer_fault = fault};
      guess_groups(file, poll, summary);
    }
    return summary;
  }

  void list_chunks(const RecordFile& file, const Poll& poll,
                   const std::function<void(const ChunkEntry&)>& visit) const override {
    Footer(file, poll).for_each_entry(visit);
  }

  std::unique_ptr<ChunkStream> stream(const RecordFile& file, uint64_t offset,
                                      uint64_t first_record, const Poll& poll,
                                      const ReadAhead& read_ahead) const override {
    return std::make_unique<FileReader>(file, offset, first_record, poll, read_ahead);
  }

  Flaw unpack(const RecordFile& file, Bytes mapped, const ChunkPlace& chunk,
              const Allocate& allocate, std::span<uint64_t> ends) const override {
    return unpack_chunk(file, mapped, chunk, allocate, ends);
  }
};

const ContainerKind kArrayRecords("array_records", container_instance<ArrayRecordContainer>);

}  // namespace
}  // namespace fastread::riegeli
