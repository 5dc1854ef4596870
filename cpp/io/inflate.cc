#include "io/inflate.h"

#include <array>
#include <stdexcept>

#include "base/buffer_pool.h"
#include "base/machine.h"
#include "io/inflater.h"

namespace fastread {
namespace {

constexpr size_t kInputBytes = 128 * kKiB;
constexpr size_t kHeaderBytes = 72 * kKiB;  // GZIP's largest extra field, a name and a comment.
// bsdtar pads what it writes to a pipe to a multiple of this, after compressing it.
constexpr size_t kTapeRecordBytes = 10240;

struct Codec {
  std::string_view name;
  std::string_view magic;  // What a member starts with. Empty if salvage cannot search for one.
  std::string_view package;
};

const Codec& codec_of(Compression format) {
  static constexpr auto kCodecs = std::to_array<Codec>({
      {},
      {"GZIP", "\x1f\x8b\x08", ""},
      {"ZLIB", "", ""},
      {"bzip2", "BZh", "libbz2-dev"},
      {"XZ", "\xfd\x37zXZ", "liblzma-dev"},
      {"Zstandard", "\x28\xb5\x2f\xfd", "libzstd-dev"},
  });
  return kCodecs[static_cast<size_t>(format)];
}

std::unique_ptr<Inflater> inflater_for(Compression format, bool salvage) {
  return salvage && is_deflate(format) ? zlib_inflater(format) : make_inflater(format);
}

class InflateStream final : public ByteStream {
 public:
  InflateStream(std::unique_ptr<ByteStream> input, Compression format, bool salvage)
      : input_(std::move(input)),
        format_(format),
        salvage_(salvage),
        inflater_(inflater_for(format, salvage)) {}

  size_t read(MutableBytes out) override {
    out = out.first(std::min(out.size(), 1024 * kMiB));
    if (needs_resync_ && !find_member()) return 0;
    while (error_ == nullptr) {
      if (end_ - begin_ < (between_members_ ? kHeaderBytes : 1)) refill();
      const Bytes in(buffer_.data() + begin_, end_ - begin_);
      if (between_members_ && in.empty()) return 0;
      if (between_members_ && skip_padding(in)) continue;
      if (between_members_ && !begin_member(in)) break;
      const Inflater::Progress progress = inflater_->inflate(in, out);
      begin_ += static_cast<size_t>(progress.consumed);
      between_members_ = progress.member_ended;
      error_ = progress.error;
      member_bytes_ += progress.produced;
      checksum_failed_ = progress.checksum_failed;
      if (progress.produced != 0) return progress.produced;
      if (error_ == nullptr && progress.consumed == 0 && !between_members_)
        error_ = "it is cut short";
    }
    needs_resync_ = salvage_;
    throw BrokenCompression(concat("the ", codec_of(format_).name, " data is damaged (", error_,
                                   "); copy or write the file again"),
                            checksum_failed_ ? std::optional(member_bytes_) : std::nullopt);
  }

 private:
  // Passes over the zeros that XZ allows after any member, and those that fill a tape record.
  bool skip_padding(Bytes in) {
    const size_t zeros = std::min(as_text(in).find_first_not_of('\0'), in.size());
    const bool fills_record = input_ended_ && zeros == in.size() && zeros < kTapeRecordBytes &&
                              input_bytes_ % kTapeRecordBytes == 0;
    if (zeros == 0 || (format_ != Compression::kXz && !fills_record)) return false;
    begin_ += zeros;
    return true;
  }

  bool begin_member(Bytes in) {
    constexpr uint8_t kKnownFlags = 0x1f;
    unsearched_ = begin_ + 1;
    member_bytes_ = 0;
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

  // After damage, moves to the start of the next member, or returns false. A member that was
  // cut short will have run into the next one, so the search starts as far back as the buffer
  // allows.
  bool find_member() {
    const std::string_view magic = codec_of(format_).magic;
    if (magic.empty()) return false;
    while ((begin_ = as_text({buffer_.data(), end_}).find(magic, unsearched_)) > end_) {
      begin_ = unsearched_ = std::max(unsearched_ + magic.size() - 1, end_) - (magic.size() - 1);
      if (input_ended_) return false;
      refill();
    }
    inflater_ = inflater_for(format_, salvage_);
    error_ = nullptr;
    checksum_failed_ = false;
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
      input_bytes_ += got;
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
  uint64_t input_bytes_ = 0;
  uint64_t member_bytes_ = 0;  // What the current member has produced.
  bool input_ended_ = false;
  bool between_members_ = true;
  const char* error_ = nullptr;
  bool checksum_failed_ = false;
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
  const std::string_view text = as_text(head);
  for (const Compression format : {Compression::kXz, Compression::kZstd}) {
    if (text.starts_with(codec_of(format).magic)) return format;
  }
  // A skippable frame, with which pzstd starts its files.
  if (head.size() >= 4 && load<uint32_t>(head.data()) >> 4 == 0x184d2a5) return Compression::kZstd;
  // The block size is followed by the mark of a block, or by that of the end.
  if (text.size() >= 10 && text.starts_with("BZh") &&
      (text.substr(4, 6) == "1AY&SY" || text.substr(4, 6) == "\x17\x72\x45\x38\x50\x90"))
    return Compression::kBzip2;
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
  if (is_deflate(format)) {
#ifdef FASTREAD_HAS_ISAL
    if (inflate_library() == "isal") return isal_inflater(format);
#endif
    return zlib_inflater(format);
  }
#ifdef FASTREAD_HAS_BZIP2
  if (format == Compression::kBzip2) return bzip2_inflater();
#endif
#ifdef FASTREAD_HAS_XZ
  if (format == Compression::kXz) return xz_inflater();
#endif
#ifdef FASTREAD_HAS_ZSTD
  if (format == Compression::kZstd) return zstd_inflater();
#endif
  const Codec& codec = codec_of(format);
  throw Fault(concat("this build cannot read ", codec.name, " data; install ", codec.package,
                     " and build fastread again, or unpack the file first"));
}

uint64_t most_dictionary_bytes() {
  // Read once, since getenv() on a worker would race with a program that sets variables.
  static const uint64_t limit = environment_number("FASTREAD_MAX_DICTIONARY_BYTES", 128 * kMiB);
  return limit;
}

Fault dictionary_too_large(Compression format) {
  return Fault(concat("the ", codec_of(format).name, " data needs a dictionary of over ",
                      most_dictionary_bytes(),
                      " bytes; raise FASTREAD_MAX_DICTIONARY_BYTES, or compress the file again "
                      "with a smaller dictionary or window"));
}

std::string_view inflate_library() {
  static const std::string_view chosen = choose_library();
  return chosen;
}

}  // namespace fastread
