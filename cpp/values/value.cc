#include "values/value.h"

#include <algorithm>
#include <array>

#include "kernels/convert.h"
#include "kernels/kernels.h"
#include "values/decimal_text.h"

namespace fastread {
namespace {

template <typename Number>
size_t read_typed(Value value, std::span<Number> out, DType dtype) {
  if (value.kind() == ValueKind::kNone) return 0;
  value = value.flat();
  const size_t count = value.bytes().size() / size_of(value.dtype());
  if (!out.empty()) {
    Converter(value.dtype(), dtype)
        .convert(value.bytes().data(), std::min(count, out.size()),
                 reinterpret_cast<uint8_t*>(out.data()));
  }
  return count;
}

}  // namespace

std::string_view name_of(ValueKind kind) {
  constexpr auto kNames = std::to_array<std::string_view>({"", "Bytes", "Float", "Int64"});
  return kNames[static_cast<size_t>(kind)];
}

Value::Merged Value::merge_lists(Bytes bytes, Form form) {
  Merged merged;
  for_each_list(bytes, form, [&](ValueKind kind, Bytes list) {
    if (kind != merged.kind) merged.replaced = merged.lists;
    merged.kind = kind;
    merged.last = list;
    ++merged.lists;
  });
  return merged;
}

Value Value::from(Bytes bytes, Form form) {
  const Merged merged = merge_lists(bytes, form);
  if (merged.lists - merged.replaced > 1) return {merged.kind, form, bytes};
  if (Bytes rest = merged.last; !rest.empty()) {
    const Field first = take_field(rest);
    if (rest.empty() && first.is_delimited(1)) return {merged.kind, Form::kRun, first.value};
  }
  return {merged.kind, Form::kList, merged.last};
}

Value Value::from_message(Bytes message) { return from(message, Form::kMessage); }

Value Value::from_entry(Bytes entry) { return from(entry, Form::kEntry); }

Value Value::slice(size_t first, size_t count) const {
  if (form() == Form::kStrings) return of_strings(strings().subspan(first, count));
  return of_numbers(dtype(), bytes().subspan(first * size_of(dtype()), count * size_of(dtype())));
}

void expect_no_nulls(Value value, const std::string& key, bool required) {
  if (value.form() == Value::Form::kRefused)
    throw Fault(std::string(as_text(value.bytes())), key).fatal();
  if (value.form() == Value::Form::kNull && required)
    throw Fault("is null; pass default=() to read a null as an empty list", key);
  const ShapedValue* shaped = value.shaped();
  if (shaped != nullptr && shaped->has_null_lists)
    throw Fault("has a null among its lists; read it as a Sequence of a feature with default=()",
                key);
  if (shaped != nullptr && !shaped->nulls.empty()) {
    throw Fault(
        "has a null among its values; give a fixed shape and a default=, or read it as a "
        "Sequence of a feature that has them",
        key);
  }
}

Value read_as(Value value, ValueKind kind, const std::string& key) {
  if (value.is_typed() && value.kind() != ValueKind::kNone) {
    expect_no_nulls(value, key, /*required=*/false);
    value = value.flat();
    if (kind == ValueKind::kFloat && value.kind() == ValueKind::kInt64)
      value.packed_ = (value.packed_ & ~uint64_t{15}) | static_cast<uint64_t>(kind);
  }
  if (value.form() != Value::Form::kText) return value;
  const Value typed(kind, Value::Form::kText, value.bytes());
  try {
    count_values(typed);
  } catch (const Fault& fault) {
    throw fault.under(key);
  }
  return typed;
}

size_t read_values(Value value, std::span<int64_t> out) {
  if (value.is_typed()) return read_typed(value, out, DType::kInt64);
  if (value.form() == Value::Form::kText) return parse_decimals(as_text(value.bytes()), out);
  size_t count = 0;
  value.for_each_run([&](Bytes run) {
    if (count < out.size()) {
      count += kernels().decode_varints(run, out.subspan(count));
      if (count < out.size() && !run.empty()) throw_malformed();
    }
    if (run.empty()) return;
    if (run.back() >= 0x80) throw_malformed();
    count += kernels().count_varints(run);
  });
  return count;
}

size_t read_values(Value value, std::span<float> out) {
  if (value.is_typed()) return read_typed(value, out, DType::kFloat32);
  if (value.form() == Value::Form::kText) return parse_decimals(as_text(value.bytes()), out);
  size_t count = 0;
  value.for_each_run([&](Bytes run) {
    if (run.size() % sizeof(float) != 0) throw_malformed();
    if (count < out.size()) {
      copy_bytes(run.first(std::min(run.size(), out.subspan(count).size_bytes())),
                 reinterpret_cast<uint8_t*>(&out[count]));
    }
    count += run.size() / sizeof(float);
  });
  return count;
}

size_t read_values(Value value, std::span<std::string_view> out) {
  size_t count = 0;
  value.for_each_run([&](Bytes run) {
    if (count < out.size()) out[count] = as_text(run);
    ++count;
  });
  return count;
}

size_t count_values(Value value) {
  if (value.kind() == ValueKind::kInt64) return read_values(value, std::span<int64_t>());
  if (value.kind() == ValueKind::kFloat) return read_values(value, std::span<float>());
  return read_values(value, std::span<std::string_view>());
}

}  // namespace fastread
