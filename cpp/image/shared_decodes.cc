#include "image/shared_decodes.h"

namespace fastread {
namespace {

// Past either limit all is forgotten, so that a long clip is never held whole.
constexpr size_t kMostSharedBytes = 64 * kMiB;
constexpr size_t kMostSharedImages = 1024;

}  // namespace

Pixels SharedDecodes::decode(Bytes file, Size size, DecodeRequest request, ImageDecoder& decoder) {
  thread_local Arena arena;
  for (const Entry& entry : entries_) {
    if (entry.file == file.data() && entry.shrink == request.shrink &&
        entry.channels == request.channels && entry.as_stored == request.as_stored) {
      return entry.pixels;
    }
  }
  if (entries_.empty() || bytes_ > kMostSharedBytes || entries_.size() == kMostSharedImages) {
    clear();
    bytes_ = 0;
    arena.reset();
  }
  const Pixels pixels = decoder.decode(whole_image(size, request), arena);
  bytes_ += pixels.stride * pixels.region.height();
  entries_.push_back({file.data(), request.shrink, request.channels, request.as_stored, pixels});
  return pixels;
}

}  // namespace fastread
