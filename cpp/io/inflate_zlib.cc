#define ZLIB_CONST
#include <zlib.h>

#include <new>

#include "io/inflater.h"

namespace fastread {
namespace {

class ZlibInflater final : public Inflater {
 public:
  explicit ZlibInflater(Compression format) {
    if (inflateInit2(&stream_, format == Compression::kGzip ? 16 + MAX_WBITS : MAX_WBITS) != Z_OK) {
      throw std::bad_alloc();
    }
  }
  ~ZlibInflater() override { inflateEnd(&stream_); }

  Progress inflate(Bytes in, MutableBytes out) override {
    stream_.next_in = in.data();
    stream_.avail_in = static_cast<uInt>(in.size());
    stream_.next_out = out.data();
    stream_.avail_out = static_cast<uInt>(out.size());
    const int status = ::inflate(&stream_, Z_NO_FLUSH);
    Progress progress{stream_.next_in - in.data(), out.size() - stream_.avail_out};
    if (status == Z_MEM_ERROR) throw std::bad_alloc();
    if (status == Z_STREAM_END) {
      progress.member_ended = true;
      inflateReset(&stream_);
    } else if (status != Z_OK && status != Z_BUF_ERROR) {
      progress.error = stream_.msg != nullptr ? stream_.msg : "it needs a dictionary";
      const std::string_view error = progress.error;
      progress.checksum_failed =
          error == "incorrect data check" || error == "incorrect length check";
    }
    return progress;
  }

 private:
  z_stream stream_{};
};

}  // namespace

std::unique_ptr<Inflater> zlib_inflater(Compression format) {
  return std::make_unique<ZlibInflater>(format);
}

}  // namespace fastread
