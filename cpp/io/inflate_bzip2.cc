#include <bzlib.h>

#include <new>

#include "io/inflater.h"

namespace fastread {
namespace {

class Bzip2Inflater final : public Inflater {
 public:
  ~Bzip2Inflater() override { BZ2_bzDecompressEnd(&stream_); }

  Progress inflate(Bytes in, MutableBytes out) override {
    // The library has no reset, so each member gets a new state.
    if (stream_.state == nullptr && BZ2_bzDecompressInit(&stream_, 0, 0) != BZ_OK)
      throw std::bad_alloc();
    stream_.next_in = const_cast<char*>(as_text(in).data());  // The library only reads the input.
    stream_.avail_in = static_cast<unsigned>(in.size());
    stream_.next_out = reinterpret_cast<char*>(out.data());
    stream_.avail_out = static_cast<unsigned>(out.size());
    const int status = BZ2_bzDecompress(&stream_);
    Progress progress{static_cast<ptrdiff_t>(in.size() - stream_.avail_in),
                      out.size() - stream_.avail_out};
    if (status == BZ_MEM_ERROR) throw std::bad_alloc();
    if (status == BZ_STREAM_END) {
      progress.member_ended = true;
      BZ2_bzDecompressEnd(&stream_);
    } else if (status != BZ_OK) {
      progress.error = "a block is invalid, or does not match its checksum";
    }
    return progress;
  }

 private:
  bz_stream stream_{};
};

}  // namespace

std::unique_ptr<Inflater> bzip2_inflater() { return std::make_unique<Bzip2Inflater>(); }

}  // namespace fastread
