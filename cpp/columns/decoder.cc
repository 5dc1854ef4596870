#include "columns/decoder.h"

#include <algorithm>

#include "base/utf8.h"
#include "columns/array_header.h"

namespace fastread {

Decoder::Decoder(const PlanNode& plan)
    : key_(plan.text("key")),
      raw_(plan.text("kind") == "raw"),
      any_length_(std::ranges::count(plan.integers("shape"), -1) != 0),
      dtype_(dtype_named(plan.text("dtype"))),
      element_size_(size_of(dtype_)),
      offset_(plan.has("offset") ? plan.integer("offset") : 0),
      typed_(plan) {
  const std::string_view kind = plan.text("kind");
  if (kind == "array") {
    name_ = "Array";
    array_.emplace(plan);
    return;
  }
  if (raw_) {
    stored_ = dtype_named(plan.text("stored"));
  } else if (kind == "int64" || kind == "category") {
    kind_ = ValueKind::kInt64;
    stored_ = plan.flag("unsigned") ? DType::kUint64 : DType::kInt64;
  } else if (kind == "float") {
    kind_ = ValueKind::kFloat;
    stored_ = DType::kFloat32;
  } else if (kind != "bytes") {
    throw_bad_plan("kind");
  }
  name_ = raw_ ? "Raw" : name_of(kind_);
  if (kind == "bytes" && dtype_ == DType::kText) {
    name_ = "Text";
    stored_ = dtype_;
    skips_bom_ = plan.flag("skip_bom");
  }
  if (kind == "category") {
    name_ = "Category";
    if (!ids_.emplace(plan).fit_in(dtype_)) throw_bad_plan("dtype");
  }
  if (raw_ || stored_ != dtype_ || offset_ != 0 || plan.has("mean")) {
    converter_.emplace(stored_, dtype_, plan.reals("mean"), plan.reals("std"));
  }
}

size_t Decoder::count(Value value) const {
  if (value.is_typed()) {
    value = typed_.checked(value);
    if (reads_as_numbers(value)) return count_values(value);
  }
  if (ids_) return ids_->count(value);
  value = of_own_kind(value);
  if (array_) {
    const std::optional<Bytes> bytes = only_string(value);
    return bytes ? array_->count(*bytes) : 0;
  }
  return raw_ ? raw_bytes(value).size() / size_of(stored_) : count_values(value);
}

size_t Decoder::decode(Value value, uint8_t* out, size_t limit, ColumnContext& context,
                       bool stream) const {
  if (value.is_typed()) {
    value = typed_.checked(value);
    if (reads_as_numbers(value)) {
      if (!raw_) return typed_.read(value, out, limit, context, stream);
      const size_t count = count_values(value);
      convert(value.bytes().data(), std::min(count, limit), out);
      return count;
    }
  }
  if (!ids_) value = of_own_kind(value);
  if (array_) {
    const std::optional<Bytes> bytes = only_string(value);
    return bytes ? array_->read(*bytes, out, limit, context, stream) : 0;
  }
  if (raw_) {
    const Bytes bytes = raw_bytes(value);
    const size_t count = bytes.size() / size_of(stored_);
    convert(bytes.data(), std::min(count, limit), out, stream ? context.crcs : nullptr);
    return count;
  }
  if (kind_ == ValueKind::kBytes) {
    const std::span strings(reinterpret_cast<std::string_view*>(out), limit);
    const size_t count = read_values(value, strings);
    for (auto& text : strings.first(std::min(count, limit))) {
      text = context.strings.keep(text, context.memory);
      if (dtype_ == DType::kText) text = checked_text(text);  // The copy, which cannot change.
    }
    return count;
  }
  void* values = out;
  if (converter_) {
    limit = std::min(limit, value.bytes().size() + 1);  // An empty string has an id too.
    if (context.scratch.size() < limit) context.scratch.resize(limit);
    values = context.scratch.data();
  }
  const std::span integers(static_cast<int64_t*>(values), limit);
  const size_t count = ids_ ? ids_->read(value, integers)
                       : kind_ == ValueKind::kInt64
                           ? read_values(value, integers)
                           : read_values(value, std::span(static_cast<float*>(values), limit));
  if (offset_ != 0) add_offset({context.scratch.data(), std::min(count, limit)}, offset_, key_);
  convert(values, std::min(count, limit), out);
  return count;
}

Value Decoder::of_own_kind(Value value) const {
  if (value.kind() == kind_ || value.kind() == ValueKind::kNone) [[likely]]
    return value;
  if (value.form() == Value::Form::kText) return read_as(value, kind_, key_);
  const std::string_view found = name_of(value.kind());
  fail(concat("holds ", found, " values, but is read as ", name(), "; use ", found, "()"));
}

std::optional<Bytes> Decoder::only_string(Value value) const {
  std::string_view string;
  const size_t count = read_values(value, std::span(&string, 1));
  if (count > 1) fail(concat("has ", count, " byte strings, expected 1; use Bytes(shape=(None,))"));
  return count == 1 ? std::optional(as_bytes(string)) : std::nullopt;
}

Bytes Decoder::raw_bytes(Value value) const {
  const Bytes string = only_string(value).value_or(Bytes());
  if (const ArrayHeader header = any_length_ ? array_header(string) : ArrayHeader();
      !header.format.empty()) {
    fail(concat("is ", header.format, ", whose header Raw would take for numbers; read it with ",
                header.array_reads_it
                    ? "Array()"
                    : "Bytes() and decode it in a map, or store the array's tobytes()"));
  }
  if (string.size() % size_of(stored_) != 0) {
    fail(concat("has ", string.size(), " bytes, which is not a whole number of ", name_of(stored_),
                " values; check Raw's stored type"));
  }
  return string;
}

std::string_view Decoder::checked_text(std::string_view string) const {
  if (const size_t valid = valid_utf8_bytes(string); valid != string.size()) {
    if (string.starts_with("\xff\xfe") || string.starts_with("\xfe\xff"))
      fail("is UTF-16, not UTF-8; save it as UTF-8, or read it with Bytes()");
    fail(concat("is not UTF-8 at byte ", valid, ", which is ", printable(string.substr(valid, 1)),
                "; save it as UTF-8, or read it with Bytes()"));
  }
  return skips_bom_ ? without_byte_order_mark(string) : string;
}

void Decoder::convert(const void* in, size_t count, uint8_t* out, KnownCrcs* streamed) const {
  if (!converter_) return;
  const auto* bytes = static_cast<const uint8_t*>(in);
  try {
    streamed != nullptr ? converter_->stream(bytes, count, out, *streamed)
                        : converter_->convert(bytes, count, out);
  } catch (const Fault& fault) {
    fail(fault.what());
  }
}

}  // namespace fastread
