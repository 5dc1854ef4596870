// All that a pack works out from the lengths of its documents.
#pragma once

#include <sys/types.h>

#include "pack/long_document.h"
#include "pack/packing.h"

namespace fastread {

// From a pack's number to its pieces. A PackSource owns it. Thread-safe, and usable after a fork.
class PackIndex {
 public:
  PackIndex(Lengths lengths, const PackOptions& options, const Poll& poll);

  const Lengths& lengths() const { return lengths_; }
  // Each bad document has a row of its own after the packs, so that skipping it loses no other.
  uint64_t rows() const { return packing_->rows() + bad_documents_.size(); }
  // Appends the row's pieces, and the length of each piece's document. False if the cache has been
  // damaged under this process.
  bool add_pieces(uint64_t row, std::vector<Piece>& pieces, std::vector<uint32_t>& lengths) const;

  // Whether a document of this length is read through a LongDocument.
  bool is_long(uint32_t length) const {
    return length > longest_read_whole_ && length != Lengths::kUnreadable;
  }
  // Null unless make_long_document() has been called for the document.
  const LongDocument* long_document(uint32_t document) const {
    return slot_of(document).document.peek();
  }
  // Calls `make` unless another thread has done so, or is doing so.
  const LongDocument& make_long_document(uint32_t document,
                                         const std::function<std::unique_ptr<LongDocument>()>& make,
                                         const Poll& poll) const;

 private:
  struct Slot {
    Lazy<LongDocument> document;
    // The process in which a thread is making the document. A fork could leave a mutex locked.
    mutable std::atomic<pid_t> maker{0};
  };
  const Slot& slot_of(uint32_t document) const;

  Lengths lengths_;
  uint32_t longest_read_whole_;
  std::unique_ptr<Packing> packing_;
  std::vector<uint32_t> bad_documents_;
  std::vector<uint32_t> long_documents_;
  std::vector<Slot> slots_;  // For each long document.
};

}  // namespace fastread
