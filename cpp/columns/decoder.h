// Turning the values of one feature into a batch's elements.
#pragma once

#include <optional>

#include "columns/array_reader.h"
#include "columns/category_ids.h"
#include "columns/column.h"
#include "columns/typed_reader.h"
#include "kernels/convert.h"

namespace fastread {

// Reads Int64, Float, Bytes, Text, Raw, Category or Array. A value of another kind, or a number
// that the dtype cannot hold, throws a Fault. An absent value has no elements. A column owns it.
// Immutable.
class Decoder {
 public:
  explicit Decoder(const PlanNode& plan);

  const std::string& key() const { return key_; }
  ValueKind kind() const { return kind_; }
  DType dtype() const { return dtype_; }
  size_t element_size() const { return element_size_; }
  // The Python class, for messages.
  std::string_view name() const { return name_; }
  bool reads_raw() const { return raw_; }
  bool reads_array() const { return array_.has_value(); }
  // Null unless the elements are a Category's. The dtype holds every id.
  const CategoryIds* category_ids() const { return ids_ ? &*ids_ : nullptr; }
  // Whether elements are int64 or float32 values as stored.
  bool plain() const { return !converter_ && !ids_ && kind_ != ValueKind::kBytes; }
  // Whether elements are byte strings as stored, which need no check.
  bool plain_bytes() const { return dtype_ == DType::kBytes && !array_; }

  const TypedReader& typed() const { return typed_; }

  size_t count(Value value) const;

  // Writes up to `limit` elements, and returns count(value). With `stream`, stores may bypass
  // the cache.
  size_t decode(Value value, uint8_t* out, size_t limit, ColumnContext& context,
                bool stream = false) const;

  [[noreturn]] void fail(const std::string& problem) const { throw Fault(problem, key_); }

 private:
  // Throws a Fault unless the value has this decoder's kind, can be read as it, or is absent.
  Value of_own_kind(Value value) const;
  // Returns the value's one string, or nothing if it has none.
  std::optional<Bytes> only_string(Value value) const;
  Bytes raw_bytes(Value value) const;
  // Returns the string without any byte-order mark to skip. Throws a Fault unless it is UTF-8.
  std::string_view checked_text(std::string_view string) const;
  // Whether the typed reader takes the value, which must be flat.
  bool reads_as_numbers(Value value) const {
    return value.form() == Value::Form::kNumbers && !ids_;
  }
  // With `streamed`, it calls Converter::stream().
  void convert(const void* in, size_t count, uint8_t* out, KnownCrcs* streamed = nullptr) const;

  std::string key_;
  std::string_view name_;
  bool raw_;
  bool skips_bom_ = false;
  bool any_length_;  // If so, no length check would notice a header before Raw's numbers.
  ValueKind kind_ = ValueKind::kBytes;
  DType stored_ = DType::kBytes;
  DType dtype_;
  size_t element_size_;
  int64_t offset_;
  std::optional<Converter> converter_;
  std::optional<CategoryIds> ids_;
  std::optional<ArrayReader> array_;
  TypedReader typed_;
};

}  // namespace fastread
