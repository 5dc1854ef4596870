#include "columns/typed_reader.h"

#include <algorithm>
#include <array>

#include "base/uncached.h"
#include "columns/cell_shape.h"
#include "kernels/convert.h"

namespace fastread {

void add_offset(std::span<int64_t> values, int64_t offset, const std::string& key) {
  for (int64_t& value : values) {
    const int64_t stored = value;
    if (__builtin_add_overflow(stored, offset, &value)) {
      throw Fault(concat("has the value ", stored, ", which overflows with offset=", offset,
                         "; use a smaller offset"),
                  key);
    }
  }
}

TypedReader::TypedReader(const PlanNode& plan)
    : key_(plan.text("key")),
      shape_(plan.integers("shape")),
      dtype_(dtype_named(plan.text("dtype"))),
      takes_(is_string(dtype_)  ? Takes::kStrings
             : is_float(dtype_) ? Takes::kNumbers
                                : Takes::kIntegers),
      stored_(plan.has("stored") ? dtype_named(plan.text("stored")) : dtype_),
      required_(plan.flag("required")),
      has_default_(plan.has("default")),
      may_be_empty_(plan.has("pad") || (!shape_.empty() && shape_[0] == -1)),
      offset_(plan.has("offset") ? plan.integer("offset") : 0) {
  const std::string_view kind = plan.text("kind");
  if (kind == "int64") takes_ = Takes::kIntegers;
  if (kind == "category") takes_ = Takes::kIds;
  if (kind == "raw") takes_ = Takes::kStoredType;
  if (kind == "float" && plan.has("mean")) real_offset_ = -plan.real("mean");
}

bool TypedReader::takes(DType stored) const {
  if (takes_ == Takes::kStoredType) return stored == stored_;
  return takes_ == Takes::kNumbers || takes_ == Takes::kIds ||
         (takes_ == Takes::kIntegers && !is_float(stored));
}

void TypedReader::refuse_type(DType stored) const {
  const std::string_view name = name_of(stored);
  const std::string_view cure = takes_ == Takes::kStoredType ? "Raw(stored="
                                : is_float(stored)           ? "Float(dtype="
                                                             : "Int64(dtype=";
  throw Fault(concat("holds ", name, " values; use ", cure, '"', name, "\")"), key_).fatal();
}

Value TypedReader::checked(Value value) const {
  if (value.form() == Value::Form::kNull) {
    if (has_default_) return {};
    if (!may_be_empty_) throw Fault("is null; give the feature a default=", key_);
  }
  if (value.form() != Value::Form::kNumbers) expect_no_nulls(value, key_, required_);
  if (const ShapedValue* shaped = value.shaped()) expect_dims(shaped->dims);
  value = value.flat();
  if (value.form() == Value::Form::kNumbers && !takes(value.dtype())) refuse_type(value.dtype());
  // A column in which all lists are empty may have no real type.
  const bool no_strings = value.form() == Value::Form::kStrings && value.bytes().empty();
  if (no_strings && takes_ < Takes::kStoredType) return Value::of_numbers(DType::kInt64, {});
  return value.kind() == ValueKind::kNone ? Value() : value;
}

// A flat list may take any shape, as in an Example, and any array may be flattened. Between two
// shapes of several dimensions, a change is more likely a mistake.
void TypedReader::expect_dims(std::span<const int64_t> stored) const {
  if (shape_.size() < 2 || stored.size() < 2 || stored[0] == 0) return;
  const auto matches = [](int64_t own, int64_t wanted) {
    return own >= 0 && (wanted < 0 || own == wanted);
  };
  const bool same_rank = stored.size() == shape_.size();
  if (same_rank ? std::ranges::equal(stored.subspan(1), std::span(shape_).subspan(1), matches)
                : std::ranges::min(stored) >= 0)
    return;
  throw Fault(
      concat("has the shape ", shape_text(stored), ", expected ", shape_text(shape_),
             std::ranges::min(stored) < 0 ? "; read lists of different lengths with a Sequence"
                                          : "; check the feature's shape"),
      key_);
}

size_t TypedReader::read(Value numbers, uint8_t* out, size_t limit, ColumnContext& context,
                         bool stream) const {
  const size_t count = numbers.bytes().size() / size_of(numbers.dtype());
  limit = std::min(limit, count);
  try {
    if (offset_ != 0 || real_offset_ != 0)
      read_with_offset(numbers, limit, out, context);
    else
      Converter(numbers.dtype(), dtype_).convert(numbers.bytes().data(), limit, out, stream);
  } catch (const Fault& fault) {
    throw fault.under(key_);
  }
  return count;
}

void TypedReader::read_with_offset(Value numbers, size_t count, uint8_t* out,
                                   ColumnContext& context) const {
  if (context.scratch.size() < count) context.scratch.resize(count);
  auto* const wide = reinterpret_cast<uint8_t*>(context.scratch.data());
  const DType wide_type = offset_ != 0 ? DType::kInt64 : DType::kFloat64;
  if (offset_ != 0 && is_float(numbers.dtype())) throw_bad_plan("offset");
  Converter(numbers.dtype(), wide_type).convert(numbers.bytes().data(), count, wide);
  const std::span values = std::span(context.scratch).first(count);
  if (offset_ != 0) {
    add_offset(values, offset_, key_);
  } else {
    for (int64_t& value : values)
      value = std::bit_cast<int64_t>(std::bit_cast<double>(value) + real_offset_);
  }
  Converter(wide_type, dtype_).convert(wide, count, out);
}

bool TypedReader::read_rows(const Tile& tile, size_t slot, size_t elements, uint8_t* out,
                            size_t stride, bool stream) const {
  const DType stored = tile.value(0, slot).dtype();
  if (takes_ > Takes::kNumbers || !takes(stored) || offset_ != 0 || real_offset_ != 0) return false;
  const size_t stored_size = size_of(stored);
  for (size_t row = 0; row < tile.size(); ++row) {
    const Value value = tile.value(row, slot);
    if (value.form() != Value::Form::kNumbers || value.dtype() != stored ||
        value.bytes().size() != elements * stored_size)
      return false;
  }
  try {
    if (elements != 1) {
      const Converter converter(stored, dtype_);
      const UncachedWrites writes(stream);
      for (size_t row = 0; row < tile.size(); ++row, out += stride)
        converter.convert_unpublished(tile.value(row, slot).bytes().data(), elements, out, stream);
      return true;
    }
    // Scalars are gathered, so that one call converts them all.
    alignas(uint64_t) std::array<uint8_t, Tile::kMostRows * sizeof(uint64_t)> gathered;
    alignas(uint64_t) std::array<uint8_t, Tile::kMostRows * sizeof(uint64_t)> converted;
    with_integer_of_size(stored_size, [&]<typename Word>(Word) {
      for (size_t row = 0; row < tile.size(); ++row)
        store(&gathered[row * sizeof(Word)], load<Word>(tile.value(row, slot).bytes().data()));
    });
    const bool converts = stored != dtype_ || stored == DType::kBool;
    if (converts) Converter(stored, dtype_).convert(gathered.data(), tile.size(), converted.data());
    const uint8_t* const from = converts ? converted.data() : gathered.data();
    with_integer_of_size(size_of(dtype_), [&]<typename Word>(Word) {
      for (size_t row = 0; row < tile.size(); ++row)
        store(out + row * stride, load<Word>(from + row * sizeof(Word)));
    });
    return true;
  } catch (const Fault& fault) {
    throw fault.under(key_);
  }
}

}  // namespace fastread
