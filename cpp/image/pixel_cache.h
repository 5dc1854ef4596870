// Decoded images, kept for later epochs in memory that a machine's ranks share.
#pragma once

#include "base/shared_table.h"
#include "image/codecs/codec.h"

namespace fastread {

// By a file's content: its header and whole images, one for each scale and set of channels. Any
// threads and processes may use it at once, and any may be killed at any moment.
class PixelCache {
 public:
  static constexpr uint64_t kLeastBytes = SharedTable::kLeastBytes;

  // The cache of that name and size, which all of this user's processes with the same decoders
  // share. Throws std::invalid_argument if the machine or this build cannot provide it.
  static std::shared_ptr<PixelCache> open(std::string_view name, uint64_t bytes);
  explicit PixelCache(SharedMemory memory) : table_(std::move(memory)) {}

  // Null unless the file has an entry.
  const Header* header(Fingerprint file) const;
  // The whole image in the request's form, whatever its region. The pixels must not be changed, and
  // have an Arena's slack for reading.
  std::optional<Pixels> find(Fingerprint file, const DecodeRequest& request) const;

  // Whether the request's whole image is likely to fit. False for good once add() has had no room
  // for such an image.
  bool has_room(const Header& header, const DecodeRequest& request) const;
  // Copies in a whole image, if it fits.
  void add(Fingerprint file, const Header& header, const DecodeRequest& request,
           const Pixels& whole);

  // The bytes that all processes' entries take.
  uint64_t used() const { return table_.used(); }

 private:
  struct Entry;

  // The least likely size of an image that proved too large, or 0 if none has.
  std::atomic_ref<uint64_t> least_refused() const { return table_.note(); }

  SharedTable table_;
};

// One thread's use of a loader's cache.
struct CacheUse {
  PixelCache* cache = nullptr;  // Null if the loader has none.
  uint64_t hits = 0;
  uint64_t misses = 0;
};

}  // namespace fastread
