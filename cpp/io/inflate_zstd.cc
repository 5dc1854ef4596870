#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <bit>
#include <new>

#include "io/inflater.h"

namespace fastread {
namespace {

class ZstdInflater final : public Inflater {
 public:
  ZstdInflater() {
    if (!context_) throw std::bad_alloc();
    const ZSTD_bounds allowed = ZSTD_dParam_getBounds(ZSTD_d_windowLogMax);
    const int bits = 63 - std::countl_zero(most_dictionary_bytes());
    ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax,
                           std::clamp(bits, allowed.lowerBound, allowed.upperBound));
  }

  Progress inflate(Bytes in, MutableBytes out) override {
    // A call that fails does not tell what it has produced. So each call takes no more input than
    // the library has asked for, which is one block, and earlier blocks are not lost with a bad
    // one.
    ZSTD_inBuffer input{in.data(), std::min(in.size(), wanted_input_), 0};
    ZSTD_outBuffer output{out.data(), out.size(), 0};
    const size_t status = ZSTD_decompressStream(context_.get(), &output, &input);
    Progress progress{static_cast<ptrdiff_t>(input.pos), output.pos, status == 0};
    const ZSTD_ErrorCode error = ZSTD_getErrorCode(status);
    if (error == ZSTD_error_memory_allocation) throw std::bad_alloc();
    if (error == ZSTD_error_frameParameter_windowTooLarge)
      throw dictionary_too_large(Compression::kZstd);
    if (error == ZSTD_error_dictionary_wrong)
      throw Fault("the Zstandard data needs a separate dictionary; compress it again without -D");
    if (error != ZSTD_error_no_error) {
      progress.checksum_failed = error == ZSTD_error_checksum_wrong;
      progress.error = progress.checksum_failed ? "incorrect data check" : "invalid data";
    }
    wanted_input_ = std::max<size_t>(status, 1);
    return progress;
  }

 private:
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
  size_t wanted_input_ = 1;
};

}  // namespace

std::unique_ptr<Inflater> zstd_inflater() { return std::make_unique<ZstdInflater>(); }

}  // namespace fastread
