#include "columns/cell_writer.h"

#include <algorithm>
#include <utility>

#include "base/repeat.h"
#include "columns/cell_shape.h"
#include "columns/scalars.h"

namespace fastread {

void Filler::fill(MutableBytes out) const { fill_with(bytes(), out); }

CellWriter::CellWriter(const PlanNode& plan)
    : decoder_(plan),
      default_(plan, "default", decoder_.dtype()),
      pad_(plan, "pad", decoder_.dtype()),
      pads_left_(plan.flag("pad_left")),
      truncate_(plan.flag("truncate")),
      refuse_empty_(plan.flag("refuse_empty")) {}

void CellWriter::write_padded(Bytes values, MutableBytes out) const {
  const size_t padding = out.size() - values.size();
  uint8_t* to = out.data() + (pads_left_ ? padding : 0);
  if (!values.empty() && to != values.data()) std::memmove(to, values.data(), values.size());
  pad_.fill(pads_left_ ? out.first(padding) : out.last(padding));
}

void CellWriter::write_rows(const Tile& tile, size_t slot, const Cell& cell, uint8_t* out,
                            size_t stride, ColumnContext& context, bool stream) const {
  // `write_quickly` returns false for a value that needs the general path.
  const auto each_row = [&](const auto& write_quickly) {
    // In locals, or each store would make the compiler load them again.
    const Value* value = tile.values + slot;
    const size_t value_stride = tile.value_stride;
    uint8_t* at = out;
    for (size_t rows = tile.size(); rows != 0; --rows, value += value_stride, at += stride) {
      if (!write_quickly(*value, at)) write(*value, cell, at, context, stream);
    }
  };
  const auto each_word = [&]<typename Id>(const CategoryIds& ids, Id) {
    each_row([&](Value value, uint8_t* at) {
      if (!value.is_run_of(ValueKind::kBytes)) return false;
      store(at, static_cast<Id>(ids.id_of(as_text(value.bytes()))));
      return true;
    });
  };
  if (tile.size() != 0 && tile.value(0, slot).form() == Value::Form::kNumbers &&
      decoder_.typed().read_rows(tile, slot, cell.elements, out, stride, stream))
    return;
  const bool scalar = cell.elements == 1;
  if (const CategoryIds* ids = decoder_.category_ids();
      scalar && ids != nullptr && ids->takes_strings()) {
    with_integer(decoder_.dtype(), [&](auto id) { each_word(*ids, id); });
  } else if (scalar && decoder_.plain_bytes()) {
    each_row([&](Value value, uint8_t* at) {
      if (!value.is_run_of(ValueKind::kBytes)) return false;
      store(at, context.strings.keep(as_text(value.bytes()), context.memory));
      return true;
    });
  } else if (!scalar || !decoder_.plain()) {
    each_row([](Value, uint8_t*) { return false; });
  } else if (decoder_.kind() == ValueKind::kFloat) {
    each_row(
        [](Value value, uint8_t* at) { return read_scalar(value, *reinterpret_cast<float*>(at)); });
  } else {
    each_row([](Value value, uint8_t* at) {
      int64_t varint = 0;
      if (!read_scalar(value, varint)) return false;
      store(at, squeeze_varint(static_cast<uint64_t>(varint)));
      return true;
    });
  }
}

size_t CellWriter::decode_around_nulls(Value value, const Cell& cell, uint8_t* out,
                                       ColumnContext& context) const {
  ShapedValue whole = *value.shaped();
  const std::span nulls = std::exchange(whole.nulls, {});
  const Value items = decoder_.typed().checked(Value::of_shaped(whole));
  if (nulls.empty() || (decoder_.reads_array() && items.kind() == ValueKind::kBytes))
    return decoder_.decode(value, out, cell.elements, context);
  const size_t count = count_values(items);
  const size_t size = decoder_.element_size();
  default_.fill({out, cell.elements * size});
  for (size_t run = 0, first = 0; run <= nulls.size() && first < cell.elements; ++run) {
    const size_t end = std::min(run < nulls.size() ? nulls[run] : count, cell.elements);
    if (first < end)
      decoder_.decode(items.slice(first, end - first), out + first * size, end - first, context);
    first = end + 1;
  }
  return count;
}

void CellWriter::fit_to_cell(Value value, size_t count, const Cell& cell, uint8_t* out) const {
  const MutableBytes bytes(out, cell.elements * decoder_.element_size());
  if (count == 0 && default_.given() && (value.kind() == ValueKind::kNone || !refuse_empty_)) {
    default_.fill(bytes);
    return;
  }
  if (!(count < cell.elements ? pad_.given() : truncate_)) refuse(value, count, cell.dims);
  if (cell.dims.size() > 1) whole_rows(count, Cell(cell.dims.subspan(1)));
  if (count < cell.elements) write_padded(bytes.first(count * decoder_.element_size()), bytes);
}

void CellWriter::refuse(Value value, size_t count, std::span<const int64_t> dims) const {
  const bool raw = decoder_.reads_raw();
  if (value.kind() == ValueKind::kNone) {
    throw MissingKey(decoder_.key(), raw ? "check the key, or use shape=(None,)"
                                         : "check the key, or give a default=");
  }
  const std::string found = concat("has ", count, count == 1 ? " value" : " values");
  if (raw) {
    decoder_.fail(concat(found, ", which does not match the shape ", shape_text(dims),
                         "; check Raw's shape and stored type"));
  }
  decoder_.fail(concat(found, ", expected ", element_count(dims), "; ",
                       pad_.given() ? "pass truncate=True, or " : "", "use ", decoder_.name(),
                       "(shape=(None,))"));
}

size_t CellWriter::whole_rows(size_t count, const Cell& row) const {
  if (row.elements == 1 || count == 0) return count;
  if (row.elements == 0 || count % row.elements != 0) {
    decoder_.fail(concat("has ", count, " values, which is not a whole number of rows of shape ",
                         shape_text(row.dims), "; check the shape"));
  }
  return count / row.elements;
}

}  // namespace fastread
