#include "image/pixel_cache.h"

#include <link.h>

#include <atomic>
#include <cstdio>
#include <map>
#include <system_error>

#include "base/error.h"
#include "base/fork.h"
#include "base/hash.h"
#include "base/machine.h"

// clang-format off
#include <jpeglib.h>
// clang-format on

namespace fastread {

// Its pixels follow it.
struct alignas(kCacheLine) PixelCache::Entry {
  Header header;
  DecodeRequest request;  // Its region is the whole image.
  size_t channels;
  bool wide;
};

namespace {

uint64_t likely_bytes(const Header& header, const DecodeRequest& request) {
  const Region whole = whole_image(header.size, request).region;
  return whole.width() * whole.height() * request.channels * (header.deep() ? 2 : 1);
}

// A hash of the loaded segment of code that holds `function`.
template <typename Function>
uint64_t hash_of_code(Function* function) {
  Bytes code(reinterpret_cast<const uint8_t*>(function), 1);
  const auto widen_to_segment = [](dl_phdr_info* library, size_t /*size*/, void* data) {
    Bytes& found = *static_cast<Bytes*>(data);
    for (const auto& segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
      const uintptr_t offset =
          reinterpret_cast<uintptr_t>(found.data()) - (library->dlpi_addr + segment.p_vaddr);
      if (segment.p_type != PT_LOAD || offset >= segment.p_filesz) continue;
      found = {found.data() - offset, segment.p_filesz};
      return 1;
    }
    return 0;
  };
  dl_iterate_phdr(widen_to_segment, &code);
  return fingerprint(code).low;
}

SharedMemory memory_for_cache(std::string_view name, uint64_t bytes) {
  if (!has_fingerprints()) {
    throw std::invalid_argument(
        "cache= needs xxHash, which this build lacks; install libxxhash-dev, and fastread again");
  }
  if (const uint64_t most = usable_memory(); bytes > most) {
    throw std::invalid_argument(concat(
        "cache is ", bytes, " bytes, but this machine or container ", "has only ", most, " (",
        most / kMiB, " MiB); pass less: ", "images that do not fit are decoded as usual"));
  }
  // Another build may lay entries out otherwise, and another libjpeg may give other pixels.
  const uint64_t code = derive(hash_of_code(&likely_bytes), hash_of_code(&jpeg_read_header));
  try {
    return SharedMemory::open(hash_text(name, code), bytes);
  } catch (const std::system_error& error) {
    throw std::invalid_argument(concat("the system refuses ", bytes, " bytes of shared memory for ",
                                       "cache= (", error.code().message(), "); pass less, or ",
                                       "raise the limits that `ipcs -lm` and `ulimit -v` show"));
  }
}

}  // namespace

std::shared_ptr<PixelCache> PixelCache::open(std::string_view name, uint64_t bytes) {
  // A process maps each cache once. Guarded by global_mutex(), and never destroyed.
  static auto* const caches =
      new std::map<std::pair<std::string, uint64_t>, std::weak_ptr<PixelCache>>();
  const std::pair key(std::string(name), bytes);
  std::unique_lock lock(global_mutex());
  std::erase_if(*caches, [](const auto& entry) { return entry.second.expired(); });
  if (std::shared_ptr cache = (*caches)[key].lock()) return cache;
  lock.unlock();
  auto cache = std::make_shared<PixelCache>(memory_for_cache(name, bytes));
  lock.lock();
  (*caches)[key] = cache;
  return cache;
}

const Header* PixelCache::header(Fingerprint file) const {
  const auto* entry = table_.find<Entry>(file, [](const Entry&) { return true; });
  return entry != nullptr ? &entry->header : nullptr;
}

std::optional<Pixels> PixelCache::find(Fingerprint file, const DecodeRequest& request) const {
  auto* entry = table_.find<Entry>(file, [&](const Entry& each) {
    return each.request.shrink == request.shrink && each.request.channels == request.channels &&
           each.request.as_stored == request.as_stored;
  });
  if (entry == nullptr) return std::nullopt;
  const Region whole = entry->request.region;
  return Pixels{reinterpret_cast<uint8_t*>(entry + 1), whole, entry->channels,
                whole.width() * entry->channels, entry->wide};
}

bool PixelCache::has_room(const Header& header, const DecodeRequest& request) const {
  const uint64_t bytes = likely_bytes(header, request);
  const uint64_t refused = least_refused();
  return bytes <= table_.room() && (refused == 0 || bytes < refused);
}

void PixelCache::add(Fingerprint file, const Header& header, const DecodeRequest& request,
                     const Pixels& whole) {
  if (find(file, request)) return;  // Another thread has decoded the same image meanwhile.
  const DecodeRequest kept = whole_image(header.size, request);
  const size_t stride = kept.region.width() * whole.channels;
  const auto copy_rows = [&](uint8_t* to) {
    for (size_t y = 0; y < kept.region.height(); ++y)
      copy_bytes({whole.at(0, y), stride}, to + y * stride);
  };
  if (!table_.add(file, Entry{header, kept, whole.channels, whole.wide},
                  stride * kept.region.height() + Arena::kSlack, copy_rows)) {
    least_refused().store(likely_bytes(header, request));
  }
}

}  // namespace fastread
