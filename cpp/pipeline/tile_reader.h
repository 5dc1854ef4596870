// Reading, checking and parsing a range of rows, a tile at a time.
#pragma once

#include "pipeline/reader.h"
#include "pipeline/rows.h"

namespace fastread {

// For one thread. A tile is valid until the next is fetched.
class TileReader {
 public:
  // Rows [begin, end).
  TileReader(const Reader& reader, const Rows& rows, size_t begin, size_t end, Workspace& space);

  // Moves to the next tile. False if there is none.
  bool advance();

  // These throw a Fault that is about one of the tile's rows.
  void fetch();  // Reads the records and checks their checksums.
  void parse();  // Finds their features.

  const Tile& tile() const { return tile_; }
  ReadBuffer& buffer() { return buffer_; }

 private:
  static constexpr size_t kTileRows = 16;

  const Reader& reader_;
  const Rows& rows_;
  Workspace& space_;
  size_t most_rows_;
  size_t end_;
  std::vector<RecordRef> located_;  // The tile's records, with some that follow.
  size_t at_ = 0;                   // Where the tile starts in `located_`.
  std::vector<Feature> features_;
  std::vector<Bytes> lists_;
  std::array<Bytes, kTileRows> contents_;
  ReadBuffer buffer_;
  Tile tile_;
};

}  // namespace fastread
