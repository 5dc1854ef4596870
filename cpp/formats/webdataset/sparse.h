// Filling in the holes of a tar's sparse member. Any thread may call this.
#pragma once

#include "formats/webdataset/tar.h"

namespace fastread {

// Writes the whole file to `out`, which must have its full size. `map` is the bytes that the
// member's SparseLayout points to, and `data` is the member as stored. A map that does not fit them
// throws a Fault, worded to follow a key.
void expand_sparse(SparseLayout::Form form, Bytes map, Bytes data, MutableBytes out);

}  // namespace fastread
