// The bytes of a member that is not stored as it is. Any thread may call these.
#pragma once

#include "base/arena.h"
#include "formats/webdataset/sample.h"

namespace fastread {

// All of these return memory of the arena or of the record. They throw a Fault, worded to follow a
// key, for damage and for a result that would be over FASTREAD_MAX_RECORD_BYTES.

// Room for unpacking something to `size` bytes.
MutableBytes room_to_unpack(uint64_t size, Arena& arena);
// The member's file, with the holes of a sparse one filled in.
Bytes content_of(const Sample::Member& member, Arena& arena);
// The content of a GZIP file.
Bytes inflated(Bytes gzip, Arena& arena);

}  // namespace fastread
