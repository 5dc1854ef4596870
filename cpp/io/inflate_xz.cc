#include <lzma.h>

#include <new>

#include "io/inflater.h"

namespace fastread {
namespace {

// The library's limit covers its own state as well as the dictionary.
constexpr uint64_t kXzStateBytes = 128 * kKiB;

class XzInflater final : public Inflater {
 public:
  XzInflater() { start_member(); }
  ~XzInflater() override { lzma_end(&stream_); }

  Progress inflate(Bytes in, MutableBytes out) override {
    stream_.next_in = in.data();
    stream_.avail_in = in.size();
    stream_.next_out = out.data();
    stream_.avail_out = out.size();
    const lzma_ret status = lzma_code(&stream_, LZMA_RUN);
    Progress progress{static_cast<ptrdiff_t>(in.size() - stream_.avail_in),
                      out.size() - stream_.avail_out};
    if (status == LZMA_MEM_ERROR) throw std::bad_alloc();
    if (status == LZMA_MEMLIMIT_ERROR) throw dictionary_too_large(Compression::kXz);
    if (status == LZMA_STREAM_END) {
      progress.member_ended = true;
      start_member();
    } else if (status == LZMA_OPTIONS_ERROR) {
      progress.error = "it uses a filter that liblzma lacks";
    } else if (status != LZMA_OK && status != LZMA_BUF_ERROR) {
      // The library has one code for both.
      progress.error = "a block is invalid, or does not match its checksum";
      progress.checksum_failed = true;
    }
    return progress;
  }

 private:
  void start_member() {
    if (lzma_stream_decoder(&stream_, most_dictionary_bytes() + kXzStateBytes, 0) != LZMA_OK)
      throw std::bad_alloc();
  }

  lzma_stream stream_{};
};

}  // namespace

std::unique_ptr<Inflater> xz_inflater() { return std::make_unique<XzInflater>(); }

}  // namespace fastread
