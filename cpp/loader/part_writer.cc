#include "loader/part_writer.h"

#include "base/clock.h"
#include "loader/gather.h"
#include "order/draws.h"

namespace fastread {
namespace {

// This number decides which row replaces a bad one, so it never changes.
constexpr uint64_t kTriesInBatch = 16;

// Has the same row of `from` in every place, with the draws of that place in `batch`.
class SubstituteRows final : public Rows {
 public:
  SubstituteRows(const Rows& batch, const Rows& from, size_t row, size_t size)
      : batch_(batch), from_(from), row_(row), size_(size) {}

  size_t size() const override { return size_; }
  uint64_t bytes() const override { return 0; }
  void locate(size_t branch, size_t /*first*/, std::span<RecordRef> out) const override {
    from_.locate(branch, row_, out.first(1));
  }
  uint64_t draws(size_t row) const override { return batch_.draws(row); }
  bool is_valid(size_t row) const override {
    return &from_ == &batch_ && row == row_ && batch_.is_valid(row);
  }

 private:
  const Rows& batch_;
  const Rows& from_;
  size_t row_;
  size_t size_;
};

}  // namespace

PartWriter::PartWriter(const AssemblyContext& context, const Rows& rows, PendingBatch& batch,
                       Part& part)
    : context_(context),
      rows_(rows),
      batch_(batch),
      part_(part),
      columns_{{context.pool, batch.memory}, part.strings} {
  columns_.cache.cache = context.options.cache.get();
  part.staging.reserve(context.reader.columns().size());
  for (const Reader::Entry& entry : context.reader.columns())
    part.staging.emplace_back(entry.column->ragged_levels());
}

PartWriter::~PartWriter() {
  context_.stats.ns(Phase::kRead).add(read_ns_);
  context_.stats.ns(Phase::kParse).add(parse_ns_);
  context_.stats.ns(Phase::kDecode).add(decode_ns_);
  if (columns_.cache.cache == nullptr) return;
  context_.stats.cache_hits.add(columns_.cache.hits);
  context_.stats.cache_misses.add(columns_.cache.misses);
}

TileReader PartWriter::tile_reader(const Rows& rows, size_t begin, size_t end) const {
  return {context_.reader, rows, begin, end, context_.pool, context_.poll};
}

template <typename Step>
void PartWriter::for_each_branch(TileReader& tiles, Step step) {
  for (size_t branch = 0; branch < context_.reader.branches().size(); ++branch)
    (tiles.*step)(branch_ = branch);
}

template <typename Work>
void PartWriter::for_each_column(const TileReader* tiles, const Work& work) {
  static constexpr Tile kNoRows;
  const std::span entries = context_.reader.columns();
  for (size_t i = 0; i < entries.size(); ++i) {
    branch_ = entries[i].branch;
    columns_.memory.switch_to(i);
    columns_.first_row = batch_.first_rows[branch_];
    const Tile& tile = tiles != nullptr ? tiles->tile(branch_) : kNoRows;
    try {
      work(entries[i], i, tile);
    } catch (const MissingKey& missing) {
      if (tile.size() != 1) throw;
      KeyListing listing;
      tile.store(0).format().list_keys(tile.payloads[0], listing);
      throw missing.among(listing.text());
    }
  }
}

size_t PartWriter::begin() {
  const bool from_a_row = context_.reader.needs_first_row() && rows_.size() != 0;
  size_t added = 0;
  if (from_a_row && context_.options.on_error == OnError::kRaise && real_rows_ != 0) {
    TileReader first = tile_reader(rows_, 0, 1);
    first.advance();
    try {
      for (const auto step : {&TileReader::fetch, &TileReader::verify, &TileReader::parse})
        for_each_branch(first, step);
      begin_columns(&first);
    } catch (const Fault& fault) {
      throw located_error(fault, {rows_, 0});
    }
  } else {
    while (from_a_row && !batch_.shaped && added < rows_.size()) add_row(added++);
    if (!batch_.shaped) begin_columns(nullptr);
  }
  batch_.shaped = true;
  return added;
}

void PartWriter::begin_columns(const TileReader* first_row) {
  batch_.tensors.resize(context_.reader.outputs());
  batch_.first_rows.assign(context_.reader.branches().size(), {});
  for (size_t branch = 0; first_row != nullptr && branch < batch_.first_rows.size(); ++branch)
    batch_.first_rows[branch] = describe(first_row->tile(branch).place(0));
  batch_.memory.begin(context_.reader.labels(), rows_.size());
  try {
    for_each_column(first_row,
                    [&](const Reader::Entry& entry, size_t /*number*/, const Tile& tile) {
                      entry.column->begin(batch_.outputs(entry), rows_.size(), tile, columns_);
                    });
  } catch (const std::bad_alloc& error) {
    if (first_row == nullptr) throw;
    throw OutOfMemory(
        concat(batch_.first_rows[branch_], " decides its batch's shapes: ", memory_message(error)));
  }
}

void PartWriter::add(size_t begin, size_t end) {
  if (real_rows_ == 0) {
    for (size_t row = begin; row < end; ++row) add_row(row);
    return;
  }
  for (TileReader tiles = tile_reader(rows_, begin, end); tiles.advance();) {
    try {
      add_tile(tiles);
      if (tiles.tile().first == begin) expect_tiles((end - begin) / tiles.tile().size());
    } catch (const Fault& fault) {
      const Tile& tile = tiles.tile();
      if (tile.size() == 1) {
        handle_bad_row(bad_row_error(fault, {rows_, tile.first}), tile.first);
        continue;
      }
      // Going through the tile again a row at a time finds which rows are bad, in order.
      for (size_t row = 0; row < tile.size(); ++row) add_row(tile.first + row);
    } catch (const std::bad_alloc& error) {
      throw OutOfMemory(
          concat(describe(tiles.tile(branch_).place(0)), ": ", memory_message(error)));
    }
  }
}

void PartWriter::expect_tiles(size_t tiles) {
  if (tiles < 2) return;
  for (Staging& staging : part_.staging) staging.values.expect_times(tiles, columns_.memory);
}

void PartWriter::add_tile(TileReader& tiles) {
  context_.poll();
  Stopwatch watch;
  for_each_branch(tiles, &TileReader::fetch);
  read_ns_ += watch.lap();

  columns_.framings.begin_tile();
  columns_.decodes.clear();
  columns_.crcs = &tiles.crcs();
  columns_.memory.mark();
  for (Staging& staging : part_.staging) staging.mark();
  try {
    for_each_branch(tiles, &TileReader::parse);
    parse_ns_ += watch.lap();
    if (!batch_.shaped) begin_columns(&tiles);
    for_each_column(&tiles, [&](const Reader::Entry& entry, size_t number, const Tile& tile) {
      entry.column->add(batch_.outputs(entry), tile, part_.staging[number], columns_);
    });
    decode_ns_ += watch.lap();
    for_each_branch(tiles, &TileReader::verify);
    for_each_branch(tiles, &TileReader::expect_intact);
  } catch (const std::exception&) {
    for (Staging& staging : part_.staging) staging.return_to_mark();
    columns_.memory.return_to_mark();
    // A wrong checksum, if there is one, is the real cause.
    const size_t at_fault = branch_;
    for_each_branch(tiles, &TileReader::verify);
    branch_ = at_fault;
    throw;
  }

  if (!batch_.shaped) batch_.shaped = true;  // Other parts read it, so it is written only once.
  for_each_branch(tiles, &TileReader::accept);
  for (size_t branch = 0; branch < context_.reader.branches().size(); ++branch) {
    for (const RecordRef& record : tiles.tile(branch).records) part_.record_bytes += record.size;
  }
  read_ns_ += watch.lap();
}

// NOLINTNEXTLINE(misc-no-recursion): bad_row_error() calls back only once, with an unshaped batch.
std::optional<DataError> PartWriter::try_row(RowRef from, size_t row) {
  const SubstituteRows substitute(rows_, from.rows, from.row, rows_.size());
  TileReader tiles = tile_reader(substitute, row, row + 1);
  tiles.advance();
  try {
    add_tile(tiles);
    return std::nullopt;
  } catch (const Fault& fault) {
    return bad_row_error(fault, from);
  }
}

void PartWriter::add_row(size_t row) {
  if (real_rows_ != 0) {
    if (const auto error = try_row({rows_, row}, row)) handle_bad_row(*error, row);
  } else if (!replace(row)) {
    throw std::invalid_argument("no good row was found to pad a batch with; fix the data");
  }
}

// NOLINTNEXTLINE(misc-no-recursion): see try_row().
std::optional<DataError> PartWriter::try_alone(RowRef from) const {
  const SubstituteRows alone(from.rows, from.rows, from.row, 1);
  PendingBatch batch;
  Part part;
  return PartWriter(context_, alone, batch, part).try_row(from, 0);
}

// NOLINTNEXTLINE(misc-no-recursion): see try_row().
DataError PartWriter::bad_row_error(const Fault& fault, RowRef from) const {
  // A shape that differs from the batch's is fatal. But the row may be damaged as well, and is then
  // just a bad row. Reading it as a batch of its own tells which.
  if (fault.is_fatal() && batch_.shaped && context_.options.on_error != OnError::kRaise) {
    if (auto error = try_alone(from)) return *error;
  }
  return located_error(fault, from);
}

DataError PartWriter::located_error(const Fault& fault, RowRef from) const {
  RecordRef record;
  from.rows.locate(branch_, from.row, {&record, 1});
  const RecordStore& store = *context_.reader.branches()[branch_].stores[record.store];
  try {
    store.expect_intact({&record, 1});
  } catch (const Fault& shrunk) {
    throw store.error(shrunk, record);
  }
  if (fault.is_fatal()) throw store.error(fault, record);
  return store.error(fault, record);
}

void PartWriter::handle_bad_row(const DataError& error, size_t row) {
  if (context_.options.on_error == OnError::kRaise) throw DataError(error);
  if (context_.options.on_error == OnError::kReplace && !replace(row))
    throw error.after("no good row was found to replace a bad one; fix the data. The bad row: ");
  if (row >= real_rows_) return;
  part_.bad_rows.push_back(error);
  part_.bad_row_numbers.push_back(row);
}

// Rows of the same batch come first, because they are at hand even when the source is streamed.
bool PartWriter::replace(size_t row) {
  const uint64_t key = derive(rows_.draws(row), kReplacementDraws);
  for (uint64_t attempt = 0; attempt < kTriesInBatch && real_rows_ != 0; ++attempt) {
    const size_t other = below(derive(key, attempt), real_rows_);
    if (other != row && !try_row({rows_, other}, row)) return true;
  }
  const SpareRow& spare =
      context_.spare_row.get([&] { return std::make_unique<SpareRow>(find_spare_row()); });
  if (!spare.rows) return false;
  if (!try_row({*spare.rows, 0}, row)) return true;
  // The spare row may have gone bad since, or be damaged only where this row's crop lies.
  bool replaced = false;
  scan_rows(context_.reader, spare.position + 1, context_.poll,
            [&](const auto& rows, size_t other) {
              replaced = !try_row({*rows, other}, row);
              return !replaced;
            });
  return replaced;
}

SpareRow PartWriter::find_spare_row() const {
  SpareRow spare;
  bool found = false;
  scan_rows(context_.reader, 0, context_.poll, [&](const auto& rows, size_t row) {
    found = !try_alone({*rows, row});
    if (found && rows->size() == 1) spare.rows = rows;
    spare.position += found ? 0 : 1;
    return !found;
  });
  if (!found || spare.rows) return spare;
  // A scan starts with one row alone, so no other row's record or download is kept.
  scan_rows(context_.reader, spare.position, context_.poll, [&](const auto& rows, size_t /*row*/) {
    spare.rows = rows;
    return false;
  });
  return spare;
}

}  // namespace fastread
