// How to use the network.
#pragma once

#include <sys/socket.h>

#include <functional>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/clock.h"

namespace fastread {

// Where the objects of an s3:// or gs:// bucket are.
struct Bucket {
  std::string prefix;  // As in "s3://name/".
  std::string base;    // The HTTP URL that stands for the prefix, and the name of its Secret.
  std::string region;  // For S3.
  bool anonymous = false;
};

struct HttpOptions {
  size_t connections = 256;
  size_t host_connections = 256;
  Clock::duration timeout = std::chrono::seconds(30);
  size_t retries = 3;
  size_t redirects = 10;
  uint64_t max_bytes = 64 * kMiB;
  uint64_t buffer_bytes = 256 * kMiB;
  std::vector<std::string> headers = {};  // Those that any host may see.
  std::string secret = {};                // The name of the Secret that has the others.
  std::string cache = {};
  std::vector<Bucket> buckets = {};
  // If set, it is asked before every connection, and no proxy is used.
  std::function<bool(const sockaddr&)> may_connect = {};
};

}  // namespace fastread
