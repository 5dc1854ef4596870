// A large object behind a URL.
#pragma once

#include "io/storage.h"
#include "net/downloader.h"

namespace fastread {

// One version of a remote object: the one that the constructor saw. The object's file owns it, and
// it must outlive its streams. Thread-safe. Failures throw a Fault.
class RemoteObject {
 public:
  // Learns the version by asking for the first bytes, since signed URLs refuse HEAD. `http` must
  // outlive this object.
  RemoteObject(const Http& http, std::string url, const Poll& poll);

  const ObjectVersion& version() const { return version_; }
  Bytes head() const { return as_bytes(head_); }
  // The object's key in the index cache, which stays the same when the URL is signed anew.
  std::string index_key() const;

  // The key in the download cache of the entry that starts at `offset`.
  std::string cache_key(uint64_t offset) const;
  const Http& http() const { return http_; }
  // A request for bytes [begin, end) of this version, which go to `blocks`.
  Request request(uint64_t begin, uint64_t end, std::shared_ptr<BlockQueue> blocks) const;

 private:
  const Http& http_;
  std::string url_;
  std::shared_ptr<KnownLocation> location_;
  ObjectVersion version_;
  std::string head_;
};

}  // namespace fastread
