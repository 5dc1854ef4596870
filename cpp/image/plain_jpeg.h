// Tells the JPEGs that every decoder agrees on from the rest, so that only those go to the GPU's
// decoder. Any thread may call this.
#pragma once

#include <vector>

#include "base/bytes.h"

namespace fastread {

// Returns the parts of the file that make a JPEG of the same stored pixels with no metadata, which
// another decoder might read in its own way.
//
// Returns none unless it is a whole, 8-bit, gray or YCbCr JPEG with one Huffman scan and a usual
// sampling, whose structure shows no sign of damage. Nothing is decoded, so a wrong bit in the scan
// goes unseen.
std::vector<Bytes> plain_jpeg_parts(Bytes file);

}  // namespace fastread
