// Memory-mapped files that cannot crash the process.
#pragma once

#include "base/bytes.h"
#include "io/file.h"

namespace fastread {

struct MappedRange;

// Owns a read-only mapping of a whole file, and may outlive the File. Any thread may call its
// methods.
//
// Touching a page that a mapped file has lost, because the file shrank or its disk failed, raises
// SIGBUS. Our handler then replaces the mapping with zeros and marks it as torn. So mapped bytes
// may change at any moment, and a reader must check torn() before it trusts anything that it
// computed from them.
class Mapping {
 public:
  // Maps nothing if the file is empty, the system refuses, or too many files are mapped.
  explicit Mapping(const File& file);
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping();

  Bytes bytes() const { return bytes_; }
  bool torn() const;

  // Whether any mapping in the process has ever been torn. It costs one load, and so spares a
  // caller from asking each of many mappings.
  static bool any_torn();

  // Installs our SIGBUS handler, or installs it again if another library has replaced it. Signals
  // that are not about a Mapping go on to the handler that was there before. Does nothing while no
  // file is mapped.
  static void install_sigbus_handler();

 private:
  Bytes bytes_;
  MappedRange* range_ = nullptr;
};

// While one exists, its thread may read memory that someone else has mapped, such as an np.memmap.
// If the file has lost a page, the thread reads zeros in place of crashing. It must be destroyed on
// the thread that made it.
class BorrowedReads {
 public:
  BorrowedReads();
  BorrowedReads(const BorrowedReads&) = delete;
  BorrowedReads& operator=(const BorrowedReads&) = delete;
  ~BorrowedReads();

  // Has install_sigbus_handler() act from now on, even while no Mapping exists, and calls it.
  static void enable();
  // How many runs of pages such reads have found lost in this process.
  static size_t losses();
  // Whether a loss with a number from `first` on may lie in `memory`.
  static bool lost_since(size_t first, Bytes memory);
};

}  // namespace fastread
