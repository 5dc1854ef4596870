// Turns the coefficients of the usual JPEGs into the pixels that libjpeg-turbo would make, with
// wider vectors and fewer passes.
#pragma once

#include "image/huffman/hook.h"

namespace fastread {

// Whether the image is gray, or YCbCr at 4:4:4, 4:2:2 or 4:2:0, and is wanted at full scale as gray
// or RGB. Decompression must have started, and the image must suit our Huffman decoder.
bool has_usual_pixels(const jpeg_decompress_struct& jpeg);

// Decodes exactly `region` of such an image, with kernels that make pixels. It may throw
// IrregularScan.
Pixels decode_usual_pixels(huffman::Decompressor& jpeg, Bytes file, Region region,
                           const JpegKernels& kernels, Arena& arena);

}  // namespace fastread
