// Fitting a feature's values into a cell of fixed shape: defaults, padding and truncation.
#pragma once

#include "columns/decoder.h"
#include "plan/plan_values.h"

namespace fastread {

// Elements that the plan gives, to stand where a record has none.
class Filler : public PlanValues {
 public:
  using PlanValues::PlanValues;

  bool given() const { return !bytes().empty(); }
  // Repeats the elements until `out` is full.
  void fill(MutableBytes out) const;
};

// A fixed shape, and its number of elements.
struct Cell {
  explicit Cell(std::span<const int64_t> shape) : dims(shape), elements(element_count(shape)) {}
  std::span<const int64_t> dims;
  size_t elements;
};

// A column owns it. Immutable. A value that cannot be made to fit throws a Fault.
class CellWriter {
 public:
  explicit CellWriter(const PlanNode& plan);

  const Decoder& decoder() const { return decoder_; }
  const Filler& pad() const { return pad_; }
  // Copies `values` to one end of `out`, and pads the rest. The two may overlap.
  void write_padded(Bytes values, MutableBytes out) const;

  void write(Value value, const Cell& cell, uint8_t* out, ColumnContext& context,
             bool stream = false) const {
    const size_t count = value.shaped() != nullptr && default_.given()
                             ? decode_around_nulls(value, cell, out, context)
                             : decoder_.decode(value, out, cell.elements, context, stream);
    if (count != cell.elements) fit_to_cell(value, count, cell, out);
  }

  // Writes each row's value in `slot`, to cells that lie `stride` bytes apart.
  void write_rows(const Tile& tile, size_t slot, const Cell& cell, uint8_t* out, size_t stride,
                  ColumnContext& context, bool stream = false) const;

  // Throws the Fault for a feature of `count` elements that does not fit the shape.
  [[noreturn]] void refuse(Value value, size_t count, std::span<const int64_t> dims) const;

  // How many rows of this shape `count` elements make. Throws a Fault if some are left over.
  size_t whole_rows(size_t count, const Cell& row) const;

 private:
  // As Decoder::decode(), but the default stands for each null item.
  size_t decode_around_nulls(Value value, const Cell& cell, uint8_t* out,
                             ColumnContext& context) const;
  // For a value of `count` elements that is too short or too long for the cell.
  void fit_to_cell(Value value, size_t count, const Cell& cell, uint8_t* out) const;

  Decoder decoder_;
  Filler default_;
  Filler pad_;
  bool pads_left_;
  bool truncate_;
  bool refuse_empty_;  // TensorFlow's defaults do not cover an empty list.
};

}  // namespace fastread
