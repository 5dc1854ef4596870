// One request and its reply, in no library's terms.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"

namespace fastread {

struct Attempt {
  std::string url;
  std::vector<std::string> headers;
  std::string range = {};     // As in "0-63".
  bool bulk = false;          // Part of a large object, and so worth a connection of its own.
  bool decode = false;        // Whether to ask for a content encoding, such as gzip, and undo it.
  bool literal_path = false;  // ".." is part of a name.
  std::string ca_bundle = {};
  std::string aws_region = {};
  std::string aws_key = {};
  std::string aws_secret = {};
};

struct ReplyHead {
  long status = 0;
  std::optional<uint64_t> length = {};
  std::string content_range = {};
  std::string etag = {};
  std::string last_modified = {};
  bool compressed = false;  // Content-Encoding names a compression.
  Clock::duration retry_after = {};
};

// How an attempt ended.
struct Ending {
  enum Kind : uint8_t { kReplied, kBroken, kTimedOut, kUnknownEncoding, kHopeless };
  Kind kind = kReplied;
  std::string problem = {};   // Unless it was replied to. It ends with the cure.
  std::string location = {};  // Of a redirect, made absolute.
  bool same_origin = false;   // The location may be sent what this URL was.
};

}  // namespace fastread
