#include "pipeline/part.h"

#include "base/clock.h"

namespace fastread {
namespace {

// These decide which row replaces a bad one, so they never change.
constexpr uint64_t kReplacementDraws = UINT64_MAX - 1;  // Views count up from 0.
constexpr uint64_t kTriesInBatch = 16;
constexpr size_t kTriesInSource = 100'000;

// One record, in the place of a batch's row and with that row's draws.
class StandIn final : public Rows {
 public:
  StandIn(const Rows& batch, const RecordRef& record) : batch_(batch), record_(record) {}
  size_t size() const override { return batch_.size(); }
  uint64_t bytes() const override { return record_.size; }
  void locate(size_t /*first*/, std::span<RecordRef> out) const override { out[0] = record_; }
  uint64_t draws(size_t row) const override { return batch_.draws(row); }

 private:
  const Rows& batch_;
  RecordRef record_;
};

}  // namespace

PartWriter::PartWriter(const AssemblyContext& context, const Rows& rows, Draft& draft, Part& part)
    : context_(context),
      rows_(rows),
      draft_(draft),
      part_(part),
      space_{context.reader.source(), draft.first_row, context.pool, part.strings, context.poll} {
  const std::span columns = context.reader.columns();
  part.staging.resize(columns.size());
  for (size_t i = 0; i < columns.size(); ++i)
    part.staging[i].lengths.resize(columns[i].column->ragged_levels());
}

PartWriter::~PartWriter() {
  context_.stats.ns(Stage::kRead).add(read_ns_);
  context_.stats.ns(Stage::kParse).add(parse_ns_);
  context_.stats.ns(Stage::kDecode).add(decode_ns_);
}

size_t PartWriter::begin() {
  const bool from_a_row = context_.reader.needs_first_row() && rows_.size() != 0;
  size_t added = 0;
  if (from_a_row && context_.on_error == OnError::kRaise) {
    TileReader first(context_.reader, rows_, 0, 1, space_);
    first.advance();
    try {
      first.fetch();
      first.parse();
      begin_columns(first.tile());
    } catch (const Fault& fault) {
      throw blame(fault, first.tile().records[0]);
    }
  } else {
    while (from_a_row && !draft_.shaped && added < rows_.size()) add_row(added++);
    if (!draft_.shaped) begin_columns({});
  }
  draft_.shaped = true;
  return added;
}

void PartWriter::begin_columns(const Tile& first_row) {
  draft_.batch.tensors.resize(context_.reader.outputs());
  if (first_row.size() != 0) draft_.first_row = describe(space_.source.place(first_row.records[0]));
  for (const Reader::Entry& entry : context_.reader.columns()) {
    entry.column->begin(draft_.outputs(entry), rows_.size(), first_row, space_);
  }
}

void PartWriter::add(size_t begin, size_t end) {
  for (TileReader tiles(context_.reader, rows_, begin, end, space_); tiles.advance();) {
    try {
      add_tile(tiles, context_.gpu_input);
    } catch (const Fault& fault) {
      const Tile& tile = tiles.tile();
      if (tile.size() == 1) {
        deal_with(explain(fault, tile.records[0]), tile.first);
        continue;
      }
      // Going through the tile again a row at a time finds which rows are bad, in order.
      for (size_t row = 0; row < tile.size(); ++row) add_row(tile.first + row);
    }
  }
}

void PartWriter::add_tile(TileReader& tiles, GpuInput gpu_input) {
  context_.poll();
  const std::span columns = context_.reader.columns();
  const Tile& tile = tiles.tile();
  Stopwatch watch;
  tiles.fetch();
  read_ns_ += watch.lap();
  tiles.parse();
  parse_ns_ += watch.lap();

  for (Staging& staging : part_.staging) staging.mark();
  try {
    if (!draft_.shaped) begin_columns(tile);
    space_.crops.clear();
    space_.gpu_input = gpu_input;
    space_.cpu_decoded = 0;
    for (size_t i = 0; i < columns.size(); ++i) {
      columns[i].column->add(draft_.outputs(columns[i]), tile, part_.staging[i], space_);
    }
    space_.source.expect_whole(tile.records);
  } catch (const Fault&) {
    for (Staging& staging : part_.staging) staging.return_to_mark();
    throw;
  }
  if (!draft_.shaped) draft_.shaped = true;  // Other parts read it, so it is written only once.
  for (const RecordRef& record : tile.records) part_.record_bytes += record.size;
  space_.source.approve(tile.records, tile.contents);
  part_.cpu_decoded += space_.cpu_decoded;
  if (gpu_input == GpuInput::kLent) part_.strings.adopt(tiles.buffer().release());
  decode_ns_ += watch.lap();
}

// NOLINTNEXTLINE(misc-no-recursion): only once, since a new draft is not shaped.
std::optional<DataError> PartWriter::try_row(const RecordRef& record, size_t row) {
  const StandIn stand_in(rows_, record);
  TileReader tiles(context_.reader, stand_in, row, row + 1, space_);
  tiles.advance();
  try {
    add_tile(tiles, std::max(context_.gpu_input, GpuInput::kCopied));
    return std::nullopt;
  } catch (const Fault& fault) {
    return explain(fault, record);
  }
}

// NOLINTNEXTLINE(misc-no-recursion): as above.
DataError PartWriter::explain(const Fault& fault, const RecordRef& record) const {
  // A row whose shape differs from the batch's may be damaged as well, and is then just bad.
  if (fault.is_fatal() && draft_.shaped && context_.on_error != OnError::kRaise) {
    if (std::optional<DataError> error = try_alone(record)) return *error;
  }
  return blame(fault, record);
}

// NOLINTNEXTLINE(misc-no-recursion): as above.
std::optional<DataError> PartWriter::try_alone(const RecordRef& record) const {
  std::vector<HeldRecord> records(1);
  records[0].ref = record;
  const HeldRows alone(std::move(records), 0, 0);
  Draft draft;
  Part part;
  return PartWriter(context_, alone, draft, part).try_row(record, 0);
}

void PartWriter::add_row(size_t row) {
  if (const std::optional<DataError> error = try_row(record_of(row), row)) deal_with(*error, row);
}

void PartWriter::deal_with(const DataError& error, size_t row) {
  if (context_.on_error == OnError::kRaise) throw DataError(error);
  if (context_.on_error == OnError::kSkip) {
    part_.skipped.push_back(row);
  } else if (!replace(row)) {
    throw error.after("no good row was found to replace a bad one; mend the data. The bad row: ");
  }
  part_.bad_rows.push_back(error);
}

// Another row of the batch can be had however the source is read.
bool PartWriter::replace(size_t row) {
  const uint64_t key = derive(rows_.draws(row), kReplacementDraws);
  for (uint64_t attempt = 0; attempt < kTriesInBatch; ++attempt) {
    const size_t other = below(derive(key, attempt), rows_.size());
    if (other != row && !try_row(record_of(other), row)) return true;
  }
  bool replaced = false;
  size_t seen = 0;
  space_.source.scan(
      [&](const RecordRef& record) {
        if (seen++ < bad_first_rows_) return true;
        replaced = !try_row(record, row);
        return !replaced && ++bad_first_rows_ < kTriesInSource;
      },
      context_.poll);
  return replaced;
}

RecordRef PartWriter::record_of(size_t row) const {
  RecordRef record;
  rows_.locate(row, {&record, 1});
  return record;
}

DataError PartWriter::blame(const Fault& fault, const RecordRef& record) const {
  try {
    space_.source.expect_whole({&record, 1});
  } catch (const Fault& torn) {
    throw space_.source.blame(torn, record);
  }
  if (fault.is_fatal()) throw space_.source.blame(fault, record);
  return space_.source.blame(fault, record);
}

}  // namespace fastread
