// The decoders and scratch memory that each thread keeps from one image to the next, so that
// decoding allocates nothing in steady state. The calling thread owns them until it ends.
#pragma once

#include "image/codecs/codec.h"

namespace fastread {

// The calling thread's decoder for the format of `file`. Throws a Fault if this build has none.
ImageDecoder& thread_decoder(Bytes file);

Arena& thread_arena();

}  // namespace fastread
