// Memory-mapped files that cannot crash the process.
#pragma once

#include "base/bytes.h"
#include "io/file.h"

namespace fastread {

struct MappedRange;

// Touching a page that a mapped file has lost, because it shrank or its disk failed, raises
// SIGBUS. Here the mapping turns to zeros instead and is marked torn. So mapped bytes may change
// at any moment, and a reader must ask torn() before it trusts what it made of them.
class Mapping {
 public:
  // Maps nothing if the file is empty, the system refuses, or too many files are mapped.
  explicit Mapping(const File& file);
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping();

  Bytes bytes() const { return bytes_; }
  bool torn() const;

  // Whether any mapping has ever been torn: one load, for callers that have many to ask.
  static bool any_torn();

  // Puts the SIGBUS handler first in line, again if another library has since installed its own.
  // Signals that are not about a Mapping go on to the handler that was there before.
  static void guard();

 private:
  Bytes bytes_;
  MappedRange* range_ = nullptr;
};

}  // namespace fastread
