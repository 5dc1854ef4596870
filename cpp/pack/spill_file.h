// A temporary file for the decoded values of long documents.
#pragma once

#include "base/lazy.h"
#include "io/file.h"

namespace fastread {

// Has no name, and is made at the first append(). A PackSource owns it. Thread-safe, and a forked
// child may go on using it. Failures throw a DataError.
class SpillFile {
 public:
  // Returns where the bytes lie.
  uint64_t append(Bytes bytes) const;
  void read(uint64_t offset, MutableBytes out) const;

 private:
  Lazy<File> file_;
};

}  // namespace fastread
