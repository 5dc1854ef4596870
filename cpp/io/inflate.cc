#include "io/inflate.h"

#include <stdexcept>

#include "base/buffer_pool.h"
#include "base/machine.h"
#include "io/inflater.h"

namespace fastread {
namespace {

constexpr size_t kInputBytes = 128 * kKiB;
constexpr size_t kHeaderBytes = 72 * kKiB;  // GZIP's largest extra field, a name and a comment.

class InflateStream final : public ByteStream {
 public:
  InflateStream(std::unique_ptr<ByteStream> input, Compression format, bool salvage)
      : input_(std::move(input)),
        format_(format),
        salvage_(salvage),
        inflater_(salvage ? zlib_inflater(format) : make_inflater(format)) {}

  size_t read(MutableBytes out) override {
    out = out.first(std::min(out.size(), 1024 * kMiB));
    if (needs_resync_ && !find_member()) return 0;
    while (error_ == nullptr) {
      if (end_ - begin_ < (between_members_ ? kHeaderBytes : 1)) refill();
      const Bytes in(buffer_.data() + begin_, end_ - begin_);
      if (between_members_ && in.empty()) return 0;
      if (between_members_ && !begin_member(in)) break;
      const Inflater::Progress progress = inflater_->inflate(in, out);
      begin_ += static_cast<size_t>(progress.consumed);
      between_members_ = progress.member_ended;
      error_ = progress.error;
      if (progress.produced != 0) return progress.produced;
      if (error_ == nullptr && progress.consumed == 0 && !between_members_)
        error_ = "it is cut short";
    }
    needs_resync_ = salvage_;
    throw BrokenCompression(concat("the ", format_ == Compression::kGzip ? "GZIP" : "ZLIB",
                                   " data is damaged (", error_,
                                   "); copy or write the file again"));
  }

 private:
  bool begin_member(Bytes in) {
    constexpr uint8_t kKnownFlags = 0x1f;
    unsearched_ = begin_ + 1;
    if (compression_of(in) != format_) {
      error_ = "other bytes follow its end";
    } else if (format_ == Compression::kGzip && in.size() > 3 && in[3] > kKnownFlags) {
      // ISA-L would accept unknown flags, and zlib would give the whole member up. Salvage tries
      // the member again with those flags cleared.
      error_ = "its header has unknown flags";
      buffer_.data()[begin_ + 3] &= kKnownFlags;
      unsearched_ = begin_;
    }
    return error_ == nullptr;
  }

  // After damage, moves to the start of the next GZIP member, or returns false. A member that was
  // cut short will have run into the next one, so the search starts as far back as the buffer
  // allows.
  bool find_member() {
    constexpr std::string_view kStart = "\x1f\x8b\x08";
    if (format_ != Compression::kGzip) return false;
    while ((begin_ = as_text({buffer_.data(), end_}).find(kStart, unsearched_)) > end_) {
      begin_ = unsearched_ = std::max(unsearched_ + kStart.size() - 1, end_) - (kStart.size() - 1);
      if (input_ended_) return false;
      refill();
    }
    inflater_ = zlib_inflater(format_);
    error_ = nullptr;
    between_members_ = true;
    needs_resync_ = false;
    return true;
  }

  void refill() {
    if (input_ended_) return;
    const size_t dropped = begin_ - std::min(begin_, Inflater::kMostGivenBack);
    std::memmove(buffer_.data(), buffer_.data() + dropped, end_ - dropped);
    begin_ -= dropped;
    end_ -= dropped;
    unsearched_ -= std::min(unsearched_, dropped);
    while (end_ < buffer_.size() && !input_ended_) {
      const size_t got = input_->read({buffer_.data() + end_, buffer_.size() - end_});
      end_ += got;
      input_ended_ = got == 0;
    }
  }

  std::unique_ptr<ByteStream> input_;
  Compression format_;
  bool salvage_;
  std::unique_ptr<Inflater> inflater_;
  Memory buffer_{kInputBytes};
  size_t begin_ = 0;
  size_t end_ = 0;
  size_t unsearched_ = 0;      // The next member starts at this index of buffer_, or later.
  bool needs_resync_ = false;  // Damage has been thrown, so the next read calls find_member().
  bool input_ended_ = false;
  bool between_members_ = true;
  const char* error_ = nullptr;
};

std::string_view choose_library() {
  const std::string_view forced = environment("FASTREAD_INFLATE");
#ifdef FASTREAD_HAS_ISAL
  if (forced.empty() || forced == "isal") return "isal";
#endif
  if (forced.empty() || forced == "zlib") return "zlib";
  throw std::invalid_argument(
      concat("FASTREAD_INFLATE is ", quote(forced),
             ", which this build lacks; use zlib, or isal after building with libisal-dev"));
}

}  // namespace

Compression compression_of(Bytes head) {
  if (head.size() < 2) return Compression::kNone;
  if (head[0] == 0x1f && head[1] == 0x8b) return Compression::kGzip;
  const bool zlib = (head[0] & 0x8f) == 8 && (head[0] << 8 | head[1]) % 31 == 0;
  return zlib ? Compression::kZlib : Compression::kNone;
}

std::unique_ptr<ByteStream> inflate_stream(std::unique_ptr<ByteStream> input, Compression format,
                                           bool salvage) {
  return std::make_unique<InflateStream>(std::move(input), format, salvage);
}

std::unique_ptr<Inflater> make_inflater(Compression format) {
#ifdef FASTREAD_HAS_ISAL
  if (inflate_library() == "isal") return isal_inflater(format);
#endif
  return zlib_inflater(format);
}

std::string_view inflate_library() {
  static const std::string_view chosen = choose_library();
  return chosen;
}

}  // namespace fastread
