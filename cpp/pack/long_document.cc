#include "pack/long_document.h"

#include <algorithm>

#include "io/mapping.h"
#include "kernels/kernels.h"

namespace fastread {
namespace {

// A column may read this many bytes before packed numbers.
constexpr size_t kReadableBefore = 8;

[[noreturn]] void throw_located(const Fault& fault, const Documents& document, size_t branch) {
  const DataError error = document.store(branch, 0).error(fault, document.record(branch, 0));
  if (fault.is_fatal()) throw DataError(error);
  throw BadDocument(error);
}

// Decodes one value as the column would in a record of that store.
Staging decode_value(const Reader& reader, size_t column, const RecordRef& record, Value value) {
  const Reader::Entry& entry = reader.columns()[column];
  const Reader::Branch& branch = reader.branches()[entry.branch];
  const std::vector<Value> values(branch.keys.values.size() + 1, value);
  const std::vector<Value> sequences(branch.keys.sequences.size() + 1);
  const Bytes payload;
  const Tile tile{.stores = branch.stores.data(),
                  .records = {&record, 1},
                  .payloads = &payload,
                  .values = values.data(),
                  .sequences = sequences.data()};
  BatchMemory memory;
  memory.begin(reader.labels(), 1);
  StringArena strings;
  ColumnContext context{{document_pool(), memory, column}, strings};
  std::vector<Tensor> outputs(entry.outputs);
  Staging staging(1);
  entry.column->begin(outputs, 1, tile, context);
  entry.column->add(outputs, tile, staging, context);
  return staging;
}

}  // namespace

DocumentKeys::DocumentKeys(const PlanNode& plan, const Reader& reader) {
  for (const PlanNode& column : plan.nodes("columns")) {
    const KeyTable& table = reader.branches()[reader.columns()[keys_.size()].branch].keys.values;
    std::vector<Key>& keys = keys_.emplace_back();
    for (const PlanNode& node :
         column.text("kind") == "per_store" ? column.nodes("columns") : std::vector{column}) {
      keys.push_back({node.flag("sequence") ? table.size() : table.find(as_bytes(node.text("key"))),
                      node.text("kind") == "raw" ? size_of(dtype_named(node.text("stored"))) : 0});
    }
  }
}

LongDocument::LongDocument(const Reader& reader, const DocumentKeys& keys,
                           const Documents& document, size_t block_bytes, const SpillFile& spill,
                           const Poll& poll)
    : reader_(reader), spill_(spill) {
  if (!divide(keys, document, block_bytes, poll)) decode_to_spill(document, poll);
}

bool LongDocument::divide(const DocumentKeys& keys, const Documents& document, size_t block_bytes,
                          const Poll& poll) {
  TileReader tiles(reader_, document, 0, 1, document_pool(), poll);
  tiles.advance();
  size_t branch = 0;
  try {
    for (branch = 0; branch < reader_.branches().size(); ++branch) {
      const RecordStore& store = document.store(branch, 0);
      const bool is_table = store.format().schema() != nullptr;
      if (!is_table && !store.read_part(document.record(branch, 0), 0, {})) return false;
      tiles.fetch(branch);
      tiles.verify(branch);
      tiles.parse(branch);
    }
    for (const Reader::Entry& entry : reader_.columns()) {
      const Tile& tile = tiles.tile(branch = entry.branch);
      const DocumentKeys::Key key = keys.of(columns_.size(), tile.records[0].store);
      if (key.slot + 1 == tile.value_stride) return false;
      const Value value = tile.value(0, key.slot);
      if (!value.is_typed() && !document.store(branch, 0).read_part(tile.records[0], 0, {}))
        return false;
      std::optional<Values> values = value.is_typed()
                                         ? in_table(document, branch, key.slot, value, poll)
                                         : divided(tile, key, block_bytes);
      tiles.expect_intact(branch);
      if (!values) return false;
      columns_.push_back(std::move(*values));
    }
  } catch (const Fault& fault) {
    throw_located(fault, document, branch);
  }
  return true;
}

std::optional<LongDocument::Values> LongDocument::divided(const Tile& tile, DocumentKeys::Key key,
                                                          size_t block_bytes) {
  const Value value = tile.value(0, key.slot);
  const bool is_varints = value.is_run_of(ValueKind::kInt64);
  const bool is_string = value.is_run_of(ValueKind::kBytes) || value.form() == Value::Form::kText;
  const size_t unit = is_varints                           ? 1
                      : value.is_run_of(ValueKind::kFloat) ? sizeof(float)
                      : is_string                          ? key.raw_bytes
                                                           : 0;
  // The record of a whole file is only its payload.
  const Bytes record = tile.records[0].data != nullptr ? tile.records[0].bytes() : tile.payloads[0];
  const Bytes run = value.bytes();
  const size_t offset =
      reinterpret_cast<uintptr_t>(run.data()) - reinterpret_cast<uintptr_t>(record.data());
  if (unit == 0 || offset > record.size() || run.size() > record.size() - offset)
    return std::nullopt;

  Values values{.kind = is_string ? ValueKind::kBytes : value.kind()};
  for (size_t at = 0, end = 0; at < run.size(); at = end) {
    end = std::min(at + block_bytes / unit * unit, run.size());
    while (is_varints && end < run.size() && run[end - 1] >= 0x80) ++end;
    const Bytes block = run.subspan(at, end - at);
    values.blocks.push_back(
        {offset + at, static_cast<uint32_t>(values.length), kernels().crc32c(block)});
    values.length += is_varints ? kernels().count_varints(block) : block.size() / unit;
  }
  values.blocks.push_back({offset + run.size(), static_cast<uint32_t>(values.length), 0});
  values.blocks.shrink_to_fit();
  return values;
}

// Numbers that a parser has gathered last only as long as the parser. So the row is parsed again,
// and the numbers lie in the table itself only if both parsers find them at one address.
std::optional<LongDocument::Values> LongDocument::in_table(const Documents& document, size_t branch,
                                                           size_t slot, Value value,
                                                           const Poll& poll) const {
  if (value.form() != Value::Form::kNumbers) return std::nullopt;
  TileReader again(reader_, document, 0, 1, document_pool(), poll);
  again.advance();
  again.fetch(branch);
  again.parse(branch);
  if (again.tile(branch).value(0, slot).bytes().data() != value.bytes().data()) return std::nullopt;
  return Values{.length = count_values(value), .in_table = value};
}

void LongDocument::decode_to_spill(const Documents& document, const Poll& poll) {
  const Decoded decoded(reader_, document, poll);
  if (!decoded.part.bad_rows.empty()) throw BadDocument(decoded.part.bad_rows.front());
  columns_.clear();
  for (const Staging& staging : decoded.part.staging) {
    columns_.push_back({.length = static_cast<uint64_t>(staging.lengths[0].at(0)),
                        .spilled_at = spill_.append(staging.values.bytes())});
  }
}

std::span<const LongDocument::Block> LongDocument::blocks_for(size_t column, uint32_t first,
                                                              uint32_t count) const {
  const std::vector<Block>& blocks = columns_[column].blocks;
  return {std::ranges::upper_bound(blocks, first, {}, &Block::first) - 1,
          std::ranges::lower_bound(blocks, first + count, {}, &Block::first) + 1};
}

void LongDocument::read(const Documents& document, size_t column, uint32_t first, uint32_t count,
                        MutableBytes out) const {
  if (count == 0) return;
  const size_t element_size = out.size() / count;
  const Values& values = columns_[column];
  const size_t branch = reader_.columns()[column].branch;
  const RecordRef& record = document.record(branch, 0);
  if (values.in_table.present()) {
    const BorrowedReads guard;
    try {
      const Staging decoded =
          decode_value(reader_, column, record, values.in_table.slice(first, count));
      document.store(branch, 0).expect_intact({&record, 1});
      if (decoded.values.bytes().size() != out.size()) throw_bad_plan("documents");
      return copy_bytes(decoded.values.bytes(), out.data());
    } catch (const Fault& fault) {
      throw_located(fault, document, branch);
    }
  }
  if (values.blocks.empty()) return spill_.read(values.spilled_at + first * element_size, out);

  const std::span blocks = blocks_for(column, first, count);
  const uint64_t offset = blocks.front().offset;
  std::vector<uint8_t> buffer(kReadableBefore + blocks.back().offset - offset);
  const MutableBytes stored = std::span(buffer).subspan(kReadableBefore);
  try {
    document.store(branch, 0).read_part(record, offset, stored);
    for (size_t i = 0; i + 1 < blocks.size(); ++i) {
      const Bytes block =
          stored.subspan(blocks[i].offset - offset, blocks[i + 1].offset - blocks[i].offset);
      if (kernels().crc32c(block) != blocks[i].crc)
        throw Fault("the file has changed while it was being read; make the source again").fatal();
    }
    const Staging decoded =
        decode_value(reader_, column, record, {values.kind, Value::Form::kRun, stored});
    const size_t skipped = (first - blocks.front().first) * element_size;
    if (decoded.values.bytes().size() < skipped + out.size()) throw_bad_plan("documents");
    copy_bytes(decoded.values.bytes().subspan(skipped, out.size()), out.data());
  } catch (const Fault& fault) {
    throw_located(fault, document, branch);
  }
}

void LongDocument::prefetch(const Documents& document, size_t column, uint32_t first,
                            uint32_t count) const {
  if (count == 0 || columns_[column].blocks.empty()) return;
  const std::span blocks = blocks_for(column, first, count);
  std::vector<uint8_t> unused(blocks.back().offset - blocks.front().offset);
  const size_t branch = reader_.columns()[column].branch;
  document.store(branch, 0).read_part(document.record(branch, 0), blocks.front().offset, unused);
}

}  // namespace fastread
