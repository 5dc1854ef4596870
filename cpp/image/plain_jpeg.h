// Telling the JPEGs that every decoder agrees on from the rest.
#pragma once

#include "base/bytes.h"

namespace fastread {

// True for a whole, 8-bit, gray or YCbCr JPEG with one Huffman scan and a usual sampling, whose
// structure shows no sign of damage. Nothing is decoded, so a wrong bit in the scan goes unseen.
bool is_plain_jpeg(Bytes file);

// Whether a scan has a run of 512 zeros, as a disk block that was never written has. A picture with
// a large flat area can have one too.
bool has_hole(Bytes scan);

}  // namespace fastread
