// What the files of JPEG kernels for x86 give each other.
#pragma once

#include "kernels/jpeg_kernels.h"
#include "kernels/sets.h"

#ifdef __x86_64__
namespace fastread {

extern const JpegKernels kAvx2JpegKernels;
extern const JpegKernels kAvx512JpegKernels;

void avx512_decode_stretches(const LaneTables& tables, const Stretches& stretches, Bytes scan,
                             DctBlock* blocks);

}  // namespace fastread
#endif
