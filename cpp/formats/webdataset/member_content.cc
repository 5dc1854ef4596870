#include "formats/webdataset/member_content.h"

#include <algorithm>
#include <utility>

#include "base/machine.h"
#include "formats/record_file.h"
#include "formats/webdataset/sparse.h"

namespace fastread {
namespace {

uint64_t most_unpacked_bytes() {
  // Read once, since getenv() on a worker would race with a program that sets variables.
  static const uint64_t limit =
      environment_number("FASTREAD_MAX_RECORD_BYTES", RecordOptions().max_record_bytes);
  return limit;
}

void expect_unpackable(uint64_t size) {
  if (size <= most_unpacked_bytes()) return;
  throw Fault(concat("inflates to over the limit of ", most_unpacked_bytes(),
                     " bytes; if it really has them, raise FASTREAD_MAX_RECORD_BYTES"));
}

}  // namespace

MutableBytes room_to_unpack(uint64_t size, Arena& arena) {
  expect_unpackable(size);
  return arena.take<uint8_t>(size);
}

Bytes content_of(const Sample::Member& member, Arena& arena) {
  if (member.sparse.form == SparseLayout::Form::kNone) return member.data;
  const MutableBytes out = room_to_unpack(member.sparse.full_size, arena);
  expand_sparse(member.sparse.form, member.sparse_map, member.data, out);
  return out;
}

Bytes inflated(Bytes gzip, Arena& arena) {
  const auto stream = inflate_stream(std::make_unique<MemoryStream>(gzip), Compression::kGzip);
  MutableBytes out;
  for (size_t size = 0;;) {
    expect_unpackable(size);
    if (size == out.size()) {
      const size_t room = std::max({2 * size, 4 * gzip.size(), kKiB});
      const MutableBytes larger = arena.take<uint8_t>(std::min(room, most_unpacked_bytes() + 1));
      copy_bytes(std::exchange(out, larger), larger.data());
    }
    try {
      const size_t got = stream->read(out.subspan(size));
      if (got == 0) return out.first(size);
      size += got;
    } catch (const BrokenCompression& fault) {
      throw Fault(concat("cannot be inflated: ", fault.what()));
    }
  }
}

}  // namespace fastread
