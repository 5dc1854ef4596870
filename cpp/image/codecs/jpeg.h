// The JPEG decoder, and the choice of who decodes its Huffman codes. Any thread may call these.
#pragma once

#include "image/codecs/codec.h"

namespace fastread {

struct JpegKernels;
namespace huffman {
class EntryPointStore;
}

// Which Huffman decoder handles a JPEG that both can decode.
enum class Huffman : uint8_t {
  kLibrary,
  kOursIfItPays,  // Ours, unless the scan is too short to repay building its tables.
  kOurs,
};
// The choice that FASTREAD_HUFFMAN makes. An unknown value throws std::invalid_argument.
Huffman chosen_huffman();
// Whether the libjpeg that this process has loaded is libjpeg-turbo. The system may supply another,
// such as jpegli, in place of the one that the engine was compiled with.
bool libjpeg_is_turbo();

// The kernels and the store, which may be null, must outlive the decoder.
std::unique_ptr<ImageDecoder> jpeg_decoder_with(Huffman huffman, const JpegKernels& kernels,
                                                huffman::EntryPointStore* store);
// With the choices of this process.
std::unique_ptr<ImageDecoder> jpeg_decoder();

}  // namespace fastread
