// Reading part of a document that fills many packs, in time that does not grow with the document.
#pragma once

#include "pack/documents.h"
#include "pack/spill_file.h"

namespace fastread {

// What the columns of a Reader of documents read, as its plan says. Immutable.
class DocumentKeys {
 public:
  DocumentKeys(const PlanNode& plan, const Reader& reader);

  struct Key {
    size_t slot;
    size_t raw_bytes;  // For Raw, the size of a stored element. Otherwise 0.
  };
  // What a column reads from the records of one of its branch's stores.
  Key of(size_t column, size_t store) const {
    return keys_[column][keys_[column].size() == 1 ? 0 : store];
  }

 private:
  std::vector<std::vector<Key>> keys_;
};

// The values of one document, divided into blocks that can be read and decoded by themselves. The
// whole record is verified once, and then each block is checked against a checksum of its own.
//
// Only packed numbers can be divided, and those of a table are read where they lie. Any other
// values are decoded once, into a SpillFile.
//
// A PackSource owns it. Immutable.
class LongDocument {
 public:
  // Reads all of `document`, which has one row. Bad data throws a BadDocument or a DataError.
  // `reader` and `spill` must outlive this object.
  LongDocument(const Reader& reader, const DocumentKeys& keys, const Documents& document,
               size_t block_bytes, const SpillFile& spill, const Poll& poll);

  uint64_t length(size_t column) const { return columns_[column].length; }

  // Writes a column's elements [first, first + count) to `out`, which has room for exactly those.
  // Throws as the constructor does.
  void read(const Documents& document, size_t column, uint32_t first, uint32_t count,
            MutableBytes out) const;
  // Has the storage bring in what read() would need.
  void prefetch(const Documents& document, size_t column, uint32_t first, uint32_t count) const;

 private:
  struct Block {
    uint64_t offset;  // In the record.
    uint32_t first;   // The number of its first element.
    uint32_t crc;
  };
  struct Values {
    uint64_t length = 0;
    ValueKind kind = ValueKind::kNone;
    std::vector<Block> blocks = {};  // And then one that only marks the end. Empty if spilled.
    uint64_t spilled_at = 0;
    Value in_table = {};  // If it is present, there are no blocks, and nothing is spilled.
  };

  static std::optional<Values> divided(const Tile& tile, DocumentKeys::Key key, size_t block_bytes);
  bool divide(const DocumentKeys& keys, const Documents& document, size_t block_bytes,
              const Poll& poll);
  std::optional<Values> in_table(const Documents& document, size_t branch, size_t slot, Value value,
                                 const Poll& poll) const;
  void decode_to_spill(const Documents& document, const Poll& poll);
  // The blocks that hold these elements, and the one after them.
  std::span<const Block> blocks_for(size_t column, uint32_t first, uint32_t count) const;

  const Reader& reader_;
  const SpillFile& spill_;
  std::vector<Values> columns_;
};

}  // namespace fastread
