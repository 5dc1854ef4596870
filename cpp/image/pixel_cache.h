// Decoded images, kept for later epochs in memory that a machine's ranks share.
#pragma once

#include "base/fingerprint.h"
#include "base/shared_memory.h"
#include "image/codecs/codec.h"

namespace fastread {

// A hash table from a file's content to its header and whole images, one for each scale and set of
// channels. Entries are never changed or removed, and each appears in one atomic step, once it is
// complete. So any threads and processes may use it at once, and any may be killed at any moment.
class PixelCache {
 public:
  static constexpr uint64_t kLeastBytes = 64 * kKiB;

  // The cache of that name and size, which all of this user's processes with the same decoders
  // share. Throws std::invalid_argument if the machine or this build cannot provide it.
  static std::shared_ptr<PixelCache> open(std::string_view name, uint64_t bytes);
  explicit PixelCache(SharedMemory memory);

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
  uint64_t used() const;

 private:
  struct Counters;
  struct Entry;

  uint64_t& bucket(Fingerprint file) const { return buckets_[file.low % buckets_.size()]; }
  // The file's latest entry for which `matches` is true, or null.
  template <typename Matches>
  Entry* find_entry(Fingerprint file, const Matches& matches) const;
  // Returns where that many bytes start in `entries_`, or nothing if they do not fit.
  std::optional<uint64_t> reserve(uint64_t bytes);

  SharedMemory memory_;
  Counters* counters_;
  std::span<uint64_t> buckets_;  // Each links to its latest entry.
  MutableBytes entries_;
};

// One thread's use of a loader's cache.
struct CacheUse {
  PixelCache* cache = nullptr;  // Null if the loader has none.
  uint64_t hits = 0;
  uint64_t misses = 0;
};

}  // namespace fastread
