// A large object behind a URL.
#pragma once

#include "io/byte_stream.h"
#include "net/downloader.h"

namespace fastread {

// As it was when first looked at. Thread-safe. Failures throw a Fault.
class RemoteObject {
 public:
  static constexpr size_t kHeadBytes = 64;

  // Asks for the first bytes, since signed URLs refuse HEAD. `http` outlives it.
  RemoteObject(const Http& http, std::string url, const Poll& poll);

  const ObjectVersion& version() const { return version_; }
  Bytes head() const { return as_bytes(head_); }
  // Names the object in the index cache. It stays the same when the URL is signed anew.
  std::string index_key() const;

  // Reads several ranges at once where the server has them. It calls `poll` while it waits.
  std::unique_ptr<ByteStream> stream(Poll poll) const;
  // How many streams fit in buffer_bytes, each with the least that it holds.
  size_t most_streams() const;
  // Nanoseconds that the calling thread has waited in any stream since it last asked.
  static uint64_t take_wait_ns();

 private:
  class Stream;

  // What the cache keys of its ranges end with.
  std::string_view range_scope() const;

  const Http& http_;
  std::string url_;
  std::shared_ptr<KnownLocation> location_;
  ObjectVersion version_;
  std::string head_;
};

}  // namespace fastread
