#include "formats/chunked_container.h"

namespace fastread {
namespace {

Flaw flaw_of(Bytes record) { return static_cast<Flaw>(record[0]); }

}  // namespace

void ChunkSummary::add(const ChunkEntry& chunk) {
  if (chunk.records < 2) return;
  const uint64_t bytes = std::min(chunk.unpacked_bytes(), kMostUnpackedBytes + 1);
  grouped_bytes += bytes;
  can_unpack_all &= bytes <= kMostUnpackedBytes;
  has_large_groups |= !can_unpack_all ||
                      (chunk.records > kMostRecordsInSmallGroup && bytes > kMostBytesInSmallGroup);
}

std::optional<Bytes> ChunkedContainer::payload(Bytes record, uint64_t /*offset*/) const {
  if (record.size() < kFlawBytes) return std::nullopt;
  return flaw_of(record) == Flaw::kNone ? record.subspan(kFlawBytes) : record.last(0);
}

void ChunkedContainer::verify(Bytes record, const KnownCrcs& /*crcs*/) const {
  const Flaw flaw = flaw_of(record);
  if (flaw == Flaw::kNone) return;
  throw Fault(concat("the record's chunk ",
                     flaw == Flaw::kWrongHash ? "does not match its hash" : "cannot be decoded",
                     ", so it is damaged; copy or write the file again"));
}

}  // namespace fastread
