#include "columns/array_reader.h"

#include <algorithm>

#include "columns/cell_shape.h"
#include "kernels/convert.h"

namespace fastread {

ArrayReader::ArrayReader(const PlanNode& plan)
    : key_(plan.text("key")),
      shape_(plan.integers("shape")),
      any_length_(!shape_.empty() && (shape_[0] < 0 || plan.has("pad") || plan.flag("truncate"))),
      dtype_(dtype_named(plan.text("dtype"))) {
  if (plan.has("stored")) stored_ = dtype_named(plan.text("stored"));
}

size_t ArrayReader::count(Bytes bytes) const {
  try {
    return checked(bytes).elements;
  } catch (const Fault& fault) {
    throw fault.under(key_);
  }
}

size_t ArrayReader::read(Bytes bytes, uint8_t* out, size_t limit, ColumnContext& context,
                         bool stream) const {
  try {
    const StoredArray array = checked(bytes);
    convert(array, std::min(array.elements, limit), out, context, stream);
    return array.elements;
  } catch (const Fault& fault) {
    throw fault.under(key_);
  }
}

StoredArray ArrayReader::checked(Bytes bytes) const {
  const StoredArray array = parse_array(bytes);
  expect_shape(array.shape());
  expect_type(array.dtype);
  return array;
}

void ArrayReader::expect_shape(std::span<const int64_t> shape) const {
  const bool has_same_rows = !shape.empty() && !shape_.empty() &&
                             std::ranges::equal(shape.subspan(1), std::span(shape_).subspan(1));
  if (any_length_ ? has_same_rows : std::ranges::equal(shape, shape_)) return;
  throw Fault(concat("has the shape ", shape_text(shape), ", expected ", shape_text(shape_), "; ",
                     has_same_rows ? "if the length varies, start Array's shape with None"
                                   : "check Array's shape"));
}

void ArrayReader::expect_type(DType stored) const {
  if (stored_ && stored != *stored_) {
    throw Fault(concat("holds ", name_of(stored), " values, expected ", name_of(*stored_),
                       "; if the types differ from row to row, give Array only a dtype= to "
                       "convert them to"));
  }
  if ((stored == DType::kBytes) != (dtype_ == DType::kBytes) ||
      (is_float(stored) && !is_float(dtype_))) {
    throw Fault(concat("holds ", name_of(stored), " values, which cannot become ", name_of(dtype_),
                       "; give Array dtype=\"", name_of(stored), '"'));
  }
}

void ArrayReader::convert(const StoredArray& array, size_t count, uint8_t* out,
                          ColumnContext& context, bool stream) const {
  if (array.is_plain())
    return Converter(array.dtype, dtype_).convert(array.data.data(), count, out, stream);
  if (array.dtype != dtype_ || dtype_ == DType::kBool) {
    const size_t words = ceil_div(count * size_of(array.dtype), sizeof(int64_t));
    if (context.scratch.size() < words) context.scratch.resize(words);
    auto* unpacked = reinterpret_cast<uint8_t*>(context.scratch.data());
    array.unpack(count, unpacked);
    return Converter(array.dtype, dtype_).convert(unpacked, count, out, stream);
  }
  array.unpack(count, out);
  if (dtype_ != DType::kBytes) return;
  for (std::string_view& text : std::span(reinterpret_cast<std::string_view*>(out), count))
    text = context.strings.keep(text, context.memory);
}

}  // namespace fastread
