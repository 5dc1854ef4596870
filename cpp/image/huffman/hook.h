// Joins our Huffman decoder to libjpeg-turbo, which reads the headers. It can replace the library's
// own and leave the rest of its work alone, so the pixels are the same at any sampling, scale or
// colour space.
#pragma once

#include <cstdio>  // jpeglib.h needs FILE.

// clang-format off
#include <jpeglib.h>
// clang-format on

#include "image/huffman/coefficient_rows.h"
#include "image/pixels/pixels.h"

namespace fastread::huffman {

// libjpeg's decompressor, extended with our decoder's state, which the callback reaches by a
// downcast. One JPEG decoder owns it, and so one thread uses it.
class Decompressor : public jpeg_decompress_struct {
 public:
  Decompressor(const JpegKernels& kernels, EntryPointStore* store)
      : jpeg_decompress_struct{}, rows_(kernels, store) {}

  // Whether the image is sequential and Huffman-coded, with one scan. Call this and the others
  // after jpeg_start_decompress.
  bool suits_our_decoder();

  // Starts our decoder on the blocks of `region`, which counts pixels of the output. It may throw
  // IrregularScan, and so may the rows.
  CoefficientRows& start_rows(Bytes file, Region region, Arena& arena);

  // Has libjpeg take its coefficients from those rows, so that reading pixels may throw too.
  void replace_entropy_decoder();

 private:
  static boolean decode_mcu(j_decompress_ptr jpeg, JBLOCKROW* blocks);
  const Table* table(const JHUFF_TBL* given, bool dc, int number);

  // Kept from one image to the next, since many images have the same tables.
  std::array<Table, size_t{2} * NUM_HUFF_TBLS> tables_;
  CoefficientRows rows_;
  size_t row_ = 0;  // The MCU that libjpeg asks for next.
  size_t column_ = 0;
  const DctBlock* row_blocks_ = nullptr;  // Null until libjpeg wants a block of this row.
};

}  // namespace fastread::huffman
