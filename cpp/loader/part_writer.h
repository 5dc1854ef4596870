// Writing a range of rows into a batch, and dealing with the bad ones.
#pragma once

#include <exception>

#include "base/lazy.h"
#include "loader/options.h"
#include "loader/stats.h"
#include "loader/tile_reader.h"

namespace fastread {

struct AssemblyOptions {
  size_t threads = 1;
  OnError on_error = OnError::kRaise;
  Stage stage = {};   // It may be empty.
  size_t pad_to = 0;  // A batch with fewer rows is padded to this many.
  std::shared_ptr<PixelCache> cache = nullptr;
};

inline AssemblyOptions assembly_options(const LoaderOptions& options) {
  return {options.threads, options.on_error, options.stage,
          options.batching.pads() ? options.batching.batch_size : 0, options.cache};
}

// The source's first good row, which replaces a bad row, or pads, in a batch that has no good one.
struct SpareRow {
  std::shared_ptr<const Rows> rows;  // Holds that row alone. Null if scan_rows() finds none.
  uint64_t position = 0;
};

// What batches are assembled with. All of it outlives them.
struct AssemblyContext {
  const Reader& reader;
  BufferPool& pool;
  Stats& stats;
  AssemblyOptions options;
  Poll poll;  // Called for each tile, on any thread.
  // Kept, since a long run of bad rows would otherwise be searched again for each batch.
  Lazy<SpareRow> spare_row = {};
};

// A batch's outputs while they are being written. All its parts share it.
struct PendingBatch {
  std::vector<Tensor> tensors;
  bool shaped = false;                  // Whether the tensors have their final shapes.
  std::vector<std::string> first_rows;  // For each branch, the record that decided the shapes.
  BatchMemory memory;

  std::span<Tensor> outputs(const Reader::Entry& entry) {
    return std::span(tensors).subspan(entry.first_output, entry.outputs);
  }
};

// What one worker has made of a range of rows, besides what it wrote into the PendingBatch.
struct alignas(kCacheLine) Part {
  std::vector<Staging> staging;  // For each column.
  StringArena strings;
  uint64_t record_bytes = 0;
  std::vector<DataError> bad_rows;
  std::vector<size_t> bad_row_numbers;
  std::exception_ptr error;
};

// Fills one Part, on one thread. A row is added whole or not at all, so a bad one can be skipped or
// replaced in place. An error that on_error does not cover is thrown as a DataError.
class PartWriter {
 public:
  PartWriter(const AssemblyContext& context, const Rows& rows, PendingBatch& batch, Part& part);
  PartWriter(const PartWriter&) = delete;
  PartWriter& operator=(const PartWriter&) = delete;
  ~PartWriter();

  // Gives the batch its shapes. A row that may yet be left out must not decide them, so this may
  // add rows until one proves good. Returns how many rows it has dealt with.
  size_t begin();
  // Adds rows [begin, end).
  void add(size_t begin, size_t end);

 private:
  // One row of some Rows, which need not be the batch's.
  struct RowRef {
    const Rows& rows;
    size_t row;
  };

  TileReader tile_reader(const Rows& rows, size_t begin, size_t end) const;
  // Calls `(tiles.*step)(branch)` for each branch.
  template <typename Step>
  void for_each_branch(TileReader& tiles, Step step);
  // Calls `work(entry, number, tile)` for each column. `tiles` is null for an empty tile.
  template <typename Work>
  void for_each_column(const TileReader* tiles, const Work& work);
  // `first_row` is null if the batch has none, or no column needs one.
  void begin_columns(const TileReader* first_row);

  // Has the ragged columns make room for this many tiles like the first, which they hold.
  void expect_tiles(size_t tiles);
  // Adds all the tile's rows, or none and throws a Fault.
  void add_tile(TileReader& tiles);
  // Adds `from` as the batch's row `row`, or else returns its error.
  std::optional<DataError> try_row(RowRef from, size_t row);
  void add_row(size_t row);

  // Reads `from` as a batch of its own, and returns its error if it has one.
  std::optional<DataError> try_alone(RowRef from) const;

  // The error of a row that could not be added. Both throw the error if on_error cannot cover it.
  DataError bad_row_error(const Fault& fault, RowRef from) const;
  DataError located_error(const Fault& fault, RowRef from) const;
  // Raises, skips or replaces, as on_error says. A bad row that comes again as padding is replaced,
  // and not reported again.
  void handle_bad_row(const DataError& error, size_t row);
  // False if no good row is found.
  bool replace(size_t row);
  SpareRow find_spare_row() const;

  const AssemblyContext& context_;
  const Rows& rows_;
  const size_t real_rows_ = rows_.size() - rows_.padding();
  PendingBatch& batch_;
  Part& part_;
  ColumnContext columns_;
  size_t branch_ = 0;  // The one being worked on, and so the one that a Fault is about.
  uint64_t read_ns_ = 0;
  uint64_t parse_ns_ = 0;
  uint64_t decode_ns_ = 0;
};

}  // namespace fastread
