#include "image/png/image_data.h"

#ifdef FASTREAD_HAS_ISAL
#include <isa-l/crc.h>
#else
#include <zlib.h>
#endif

#include <algorithm>

namespace fastread {
namespace {

uint32_t chunk_crc(Bytes data) {
#ifdef FASTREAD_HAS_ISAL
  return crc32_gzip_refl(0, data.data(), data.size());
#else
  return static_cast<uint32_t>(crc32_z(0, data.data(), data.size()));
#endif
}

uint32_t load_big_endian(const uint8_t* from) { return __builtin_bswap32(load<uint32_t>(from)); }

// Whether a stream of `size` bytes starts with a ZLIB header whose window holds any match. libpng
// refuses some matches beyond a smaller window, which an Inflater would follow.
bool has_usual_header(Bytes stream, size_t size) {
  if (compression_of(stream) != Compression::kZlib) return false;
  const bool has_dictionary = (stream[1] & 32) != 0;
  return !has_dictionary && size_t{256} << (stream[0] >> 4) >= std::min(size, 32 * kKiB);
}

}  // namespace

ImageData::ImageData(Bytes chunks, size_t size, Inflater& inflater)
    : chunks_(chunks),
      inflater_(&inflater),
      regular_(next_chunk() && has_usual_header(input_, size)) {}

bool ImageData::next_chunk() {
  if (chunks_.size() < 12 || as_text(chunks_.subspan(4, 4)) != "IDAT") return false;
  const size_t size = load_big_endian(chunks_.data());
  if (size > INT32_MAX || size > chunks_.size() - 12 ||
      chunk_crc(chunks_.subspan(4, 4 + size)) != load_big_endian(&chunks_[8 + size])) {
    return false;
  }
  input_ = chunks_.subspan(8, size);
  chunks_ = chunks_.subspan(12 + size);
  return true;
}

bool ImageData::read(MutableBytes out) {
  while (regular_ && !ended_ && !out.empty()) {
    const Inflater::Progress progress = inflater_->inflate(input_, out);
    out = out.subspan(progress.produced);
    ended_ = progress.member_ended;
    if (progress.error != nullptr || ended_) {
      regular_ = progress.error == nullptr && progress.consumed == std::ssize(input_);
      break;
    }
    input_ = input_.subspan(static_cast<size_t>(progress.consumed));
    if (!out.empty()) regular_ = input_.empty() && next_chunk();
  }
  return regular_ && out.empty();
}

bool ImageData::ends_here() {
  uint8_t surplus = 0;
  return !read({&surplus, 1}) && regular_;
}

}  // namespace fastread
