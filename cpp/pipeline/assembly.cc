#include "pipeline/assembly.h"

#include <algorithm>

#include "base/clock.h"
#include "pipeline/tile_reader.h"

namespace fastread {
namespace {

// Large enough that handing a part over costs next to nothing.
constexpr uint64_t kPartBytes = 256 * kKiB;

size_t part_count(uint64_t weight, size_t rows, size_t threads) {
  return std::max<size_t>(1, std::min({weight / kPartBytes, rows, 2 * threads}));
}

// The DataError for a fault in the tile's first row. A torn mapping explains any other fault.
DataError blame(const Fault& fault, const TileReader& tiles, const FileSet& files) {
  const RecordRef& record = tiles.tile().records[0];
  const Place place = files[record.file].place(record.offset, record.number);
  try {
    tiles.expect_whole();
  } catch (const Fault& torn) {
    return torn.at(place);
  }
  return fault.at(place);
}

}  // namespace

Assembly::Assembly(const AssemblyContext& context, std::unique_ptr<Rows> rows)
    : context_(context),
      rows_(std::move(rows)),
      weight_(std::max(rows_->bytes(), rows_->size() * context.reader.row_bytes())),
      parts_(part_count(weight_, rows_->size(), context.threads)),
      parts_left_(parts_.size()) {
  batch_.rows = rows_->size();
}

bool Assembly::run(size_t part) noexcept {
  Part& own = parts_[part];
  try {
    Workspace space{context_.files, context_.reader.source().known_index(), context_.pool,
                    own.strings};
    if (begin_once(space)) {
      own.staging.resize(context_.reader.columns().size());
      for (size_t i = 0; i < own.staging.size(); ++i) {
        own.staging[i].lengths.resize(context_.reader.columns()[i].column->ragged_levels());
      }
      add_rows(batch_.rows * part / parts(), batch_.rows * (part + 1) / parts(), own, space);
    }
  } catch (...) {
    own.error = std::current_exception();
  }
  // Acquire and release: the last part to end must see what all the others wrote.
  if (parts_left_.fetch_sub(1, std::memory_order_acq_rel) != 1) return false;
  try {
    finish();
  } catch (...) {
    error_ = std::current_exception();
  }
  rows_.reset();
  for (Part& each : parts_) each = {};
  done_.store(true);
  return true;
}

Batch Assembly::take() {
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
  return std::move(batch_);
}

std::span<Tensor> Assembly::outputs_of(const Reader::Entry& entry) {
  return std::span(batch_.tensors).subspan(entry.first_output, entry.outputs);
}

bool Assembly::begin_once(Workspace& space) {
  const std::scoped_lock lock(begin_mutex_);
  if (!std::exchange(begun_, true)) {
    try {
      begin(space);
    } catch (...) {
      error_ = std::current_exception();
    }
  }
  return !error_;
}

void Assembly::begin(Workspace& space) {
  const Reader& reader = context_.reader;
  batch_.tensors.resize(reader.outputs());
  TileReader first_row(reader, *rows_, 0, reader.needs_first_row() && batch_.rows != 0 ? 1 : 0,
                       space);
  try {
    if (first_row.advance()) {
      first_row.fetch();
      first_row.parse();
    }
    for (const Reader::Entry& entry : reader.columns()) {
      entry.column->begin(outputs_of(entry), batch_.rows, first_row.tile(), space);
    }
  } catch (const Fault& fault) {
    throw blame(fault, first_row, context_.files);
  }
}

// NOLINTNEXTLINE(misc-no-recursion): only once, with `singly`.
void Assembly::add_rows(size_t begin, size_t end, Part& part, Workspace& space, bool singly) {
  const std::span columns = context_.reader.columns();
  TileReader tiles(context_.reader, *rows_, begin, end, space, singly ? 1 : TileReader::kTileRows);
  const Tile& tile = tiles.tile();
  uint64_t read_ns = 0;
  uint64_t parse_ns = 0;
  uint64_t decode_ns = 0;
  for (Stopwatch watch; tiles.advance();) {
    try {
      tiles.fetch();
      read_ns += watch.lap();
      tiles.parse();
      parse_ns += watch.lap();
      for (size_t i = 0; i < columns.size(); ++i) {
        columns[i].column->add(outputs_of(columns[i]), tile, part.staging[i], space);
      }
      tiles.expect_whole();
      decode_ns += watch.lap();
    } catch (const Fault& fault) {
      // Going through the tile again a row at a time finds which row is the first bad one.
      if (tile.size() > 1) add_rows(tile.first, tile.first + tile.size(), part, space, true);
      throw blame(fault, tiles, context_.files);
    }
    for (const RecordRef& record : tile.records) part.record_bytes += record.size;
  }
  context_.stats.ns(Stage::kRead).add(read_ns);
  context_.stats.ns(Stage::kParse).add(parse_ns);
  context_.stats.ns(Stage::kDecode).add(decode_ns);
}

void Assembly::finish() {
  for (const Part& part : parts_) {
    if (!error_) error_ = part.error;
  }
  if (error_) return;
  Stopwatch watch;
  const std::span columns = context_.reader.columns();
  std::vector<Staging*> staging(parts());
  for (size_t i = 0; i < columns.size(); ++i) {
    for (size_t part = 0; part < parts(); ++part) staging[part] = &parts_[part].staging[i];
    columns[i].column->finish(outputs_of(columns[i]), staging, context_.pool);
  }
  for (Part& part : parts_) {
    part.strings.move_to(batch_.strings);
    batch_.record_bytes += part.record_bytes;
  }
  context_.stats.ns(Stage::kDecode).add(watch.lap());
}

Batch assemble_now(const Reader& reader, std::unique_ptr<Rows> rows, Stats& stats, size_t threads,
                   const Poll& poll) {
  const auto pool = std::make_shared<BufferPool>();
  const AssemblyContext context{reader, reader.source().files(poll), *pool, stats, threads};
  if (context.files.map()) Mapping::guard();
  Assembly assembly(context, std::move(rows));
  if (assembly.parts() == 1) {
    assembly.run(0);
  } else {
    parallel_for(assembly.parts(), threads, poll,
                 [&](size_t part, const Poll&) { assembly.run(part); });
  }
  return assembly.take();
}

}  // namespace fastread
