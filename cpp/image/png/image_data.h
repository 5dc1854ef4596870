// Inflating the IDAT chunks of a PNG file.
#pragma once

#include "io/inflater.h"

namespace fastread {

// Checks the CRC of each chunk, and the stream's Adler-32. It declines anything irregular, even if
// libpng accepts it, and does not say why. It borrows its arguments, and is for one thread.
class ImageData {
 public:
  // `chunks` runs from the first IDAT chunk to the file's end, and should inflate to `size` bytes.
  // `inflater` must be at the start of a ZLIB stream, and is there again if ends_here() is true.
  ImageData(Bytes chunks, size_t size, Inflater& inflater);

  // Fills `out` with the next bytes, or returns false.
  bool read(MutableBytes out);
  // Whether the stream and its chunk end right after the bytes that were read.
  bool ends_here();

 private:
  bool next_chunk();

  Bytes chunks_;  // What follows the current chunk.
  Bytes input_;   // The rest of the current chunk's data.
  Inflater* inflater_;
  bool regular_;
  bool ended_ = false;
};

}  // namespace fastread
