// Reading one chunk of a seekable ArrayRecord file.
#pragma once

#include "formats/chunked_container.h"

namespace fastread::riegeli {

// See ChunkedContainer::unpack().
Flaw unpack_chunk(const RecordFile& file, Bytes mapped, const ChunkPlace& place,
                  const ChunkedContainer::Allocate& allocate, std::span<uint64_t> ends);

}  // namespace fastread::riegeli
