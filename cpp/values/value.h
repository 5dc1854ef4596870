// What one record holds under one key: a list of strings or numbers, as it is stored.
#pragma once

#include <string>
#include <string_view>

#include "base/dtype.h"
#include "base/error.h"
#include "values/wire.h"

namespace fastread {

// The numbers are those of the fields in a tf.train.Feature.
enum class ValueKind : uint8_t { kNone = 0, kBytes = 1, kFloat = 2, kInt64 = 3 };

// The name of the Python class that reads this kind.
std::string_view name_of(ValueKind kind);

class Value;
struct ShapedValue;

// The items of a table's list, as the steps of a sequence. Each is looked up only when it is asked
// for. The parser owns the object, and it is for the parser's thread.
class StepList {
 public:
  virtual size_t size() const = 0;
  // Each throws a Fault if the table is damaged.
  virtual Value value(size_t step) const = 0;
  // The step as a sequence of its own.
  virtual Value sequence(size_t step) const = 0;

 protected:
  ~StepList() = default;
};

// A view of 16 bytes, which the record must outlive. The default is an absent value. Columns read
// values with the functions below, and so need not know which format a record has.
class Value {
 public:
  // How the items are encoded.
  enum class Form : uint8_t {
    kRun,      // One string, or packed numbers. The 8 bytes before packed numbers may be read.
    kList,     // One BytesList, FloatList or Int64List message.
    kMessage,  // One Feature message, which has several lists to merge.
    kEntry,    // An Example's map entry, which has several Feature messages to merge.
    kText,     // Bytes with no stated type: one string, or decimal numbers after read_as().
    kSteps,    // A SequenceExample's map entry, which has a Feature message for each step.

    // The forms from here on are typed. They come from tables.
    kNumbers,   // Little-endian numbers of dtype(), which need not be aligned.
    kStrings,   // An array of std::string_view.
    kShaped,    // A ShapedValue.
    kStepList,  // A StepList.
    kNull,      // Like an absent value, but an error for a feature that has no default.
    kRefused,   // No value, but the text of the error for any feature that reads it.
  };

  Value() = default;
  Value(ValueKind kind, Form form, Bytes bytes)
      : data_(bytes.data()),
        packed_(bytes.size() << 16 | static_cast<uint64_t>(form) << 4 |
                static_cast<uint64_t>(kind)) {}

  // Each of these views its argument, and copies nothing.
  static Value of_numbers(DType dtype, Bytes bytes) {
    Value value(is_float(dtype) ? ValueKind::kFloat : ValueKind::kInt64, Form::kNumbers, bytes);
    value.packed_ |= static_cast<uint64_t>(dtype) << 8;
    return value;
  }
  static Value of_strings(std::span<const std::string_view> strings) {
    return {ValueKind::kBytes,
            Form::kStrings,
            {reinterpret_cast<const uint8_t*>(strings.data()), strings.size_bytes()}};
  }
  static Value of_shaped(const ShapedValue& shaped);
  static Value of_steps(const StepList& steps) {
    return {ValueKind::kNone, Form::kStepList, {reinterpret_cast<const uint8_t*>(&steps), 0}};
  }
  static Value null() { return {ValueKind::kNone, Form::kNull, {}}; }
  static Value refused(std::string_view problem) {
    return {ValueKind::kNone, Form::kRefused, as_bytes(problem)};
  }

  // From a tf.train.Feature, or a map entry that holds one. A malformed one throws a Fault.
  static Value from_message(Bytes message);
  static Value from_entry(Bytes entry);

  // kNone for a value that is absent, has no list, or is a sequence.
  ValueKind kind() const { return static_cast<ValueKind>(packed_ & 15); }
  Form form() const { return static_cast<Form>(packed_ >> 4 & 15); }
  Bytes bytes() const { return {data_, packed_ >> 16}; }
  bool is_run_of(ValueKind kind) const { return (packed_ & 255) == static_cast<uint64_t>(kind); }

  bool present() const {
    return kind() != ValueKind::kNone || form() == Form::kSteps || form() == Form::kStepList;
  }

  bool is_typed() const { return form() >= Form::kNumbers; }
  // For the form kNumbers.
  DType dtype() const { return static_cast<DType>(packed_ >> 8 & 255); }
  // For the form kStrings.
  std::span<const std::string_view> strings() const {
    return {reinterpret_cast<const std::string_view*>(data_),
            bytes().size() / sizeof(std::string_view)};
  }
  // Each is null for a value of any other form.
  const ShapedValue* shaped() const {
    return form() == Form::kShaped ? reinterpret_cast<const ShapedValue*>(data_) : nullptr;
  }
  const StepList* step_list() const {
    return form() == Form::kStepList ? reinterpret_cast<const StepList*>(data_) : nullptr;
  }
  // The items of a shaped value. Any other value comes back unchanged.
  Value flat() const;
  // For the forms kNumbers and kStrings, `count` items from `first` on.
  Value slice(size_t first, size_t count) const;

  // Calls `visit` with the Value of each step of a sequence. An absent sequence has no steps.
  template <typename Visit>
  void for_each_step(const Visit& visit) const {
    if (is_typed()) {
      const StepList* steps = step_list();
      for (size_t step = 0; steps != nullptr && step < steps->size(); ++step)
        visit(steps->value(step));
      return;
    }
    for_each_delimited(bytes(), 2, [&](Bytes list) {
      for_each_delimited(list, 1, [&](Bytes step) { visit(from_message(step)); });
    });
  }

  // Calls `visit` with each run of items, in order. A run is packed varints, packed floats, or one
  // string. Not for typed numbers.
  template <typename Visit>
  void for_each_run(const Visit& visit) const {
    if (kind() == ValueKind::kNone) return;
    if (form() == Form::kRun || form() == Form::kText) return visit(bytes());
    if (is_typed()) {
      for (const std::string_view string : flat().strings()) visit(as_bytes(string));
      return;
    }
    const WireType unpacked = kind() == ValueKind::kInt64   ? WireType::kVarint
                              : kind() == ValueKind::kFloat ? WireType::kFixed32
                                                            : WireType::kDelimited;
    const auto visit_list = [&](Bytes list) {
      while (!list.empty()) {
        const Field field = take_field(list);
        if (field.number == 1 && (field.type == WireType::kDelimited || field.type == unpacked)) {
          visit(field.value);
        }
      }
    };
    if (form() == Form::kList) return visit_list(bytes());
    size_t seen = 0;
    const size_t replaced = merge_lists(bytes(), form()).replaced;
    for_each_list(bytes(), form(), [&](ValueKind /*kind*/, Bytes list) {
      if (seen++ >= replaced) visit_list(list);
    });
  }

 private:
  // In protobuf, lists of one kind in a row are joined, and a list of another kind replaces them.
  struct Merged {
    ValueKind kind = ValueKind::kNone;
    size_t lists = 0;
    size_t replaced = 0;  // How many lists at the start do not count.
    Bytes last;
  };
  static Merged merge_lists(Bytes bytes, Form form);
  static Value from(Bytes bytes, Form form);
  friend Value read_as(Value value, ValueKind kind, const std::string& key);

  template <typename Visit>
  static void for_each_list(Bytes bytes, Form form, const Visit& visit) {
    const auto visit_message = [&](Bytes message) {
      while (!message.empty()) {
        const Field field = take_field(message);
        if (field.number <= 3 && field.type == WireType::kDelimited) {
          visit(static_cast<ValueKind>(field.number), field.value);
        }
      }
    };
    form == Form::kEntry ? for_each_delimited(bytes, 2, visit_message) : visit_message(bytes);
  }

  const uint8_t* data_ = nullptr;
  uint64_t packed_ = 0;
};

// A table's value that has several dimensions, or nulls among its items.
struct ShapedValue {
  // Stands for the length of lists that are not all equally long.
  static constexpr int64_t kUneven = -1;

  Value items;  // Numbers or strings, in C order. A zero or an empty string stands for each null.
  std::span<const int64_t> dims;
  std::span<const size_t> nulls;  // The positions of the null items, rising.
  bool has_null_lists = false;    // Nulls of unknown length, which have no items.
};

inline Value Value::of_shaped(const ShapedValue& shaped) {
  return {shaped.items.kind(), Form::kShaped, {reinterpret_cast<const uint8_t*>(&shaped), 0}};
}

inline Value Value::flat() const { return form() == Form::kShaped ? shaped()->items : *this; }

// Throws a Fault that names `key` for a value that is refused or has nulls among its items. A value
// that is null as a whole does so too if it is `required`.
void expect_no_nulls(Value value, const std::string& key, bool required);

// Gives a value in text form the kind that a column wants, and lets typed integers be read as
// floats. Text that is not numbers of that kind, or a null item, throws a Fault that names `key`.
Value read_as(Value value, ValueKind kind, const std::string& key);

// Each writes as many items as fit in `out`, and returns how many the value holds. The value must
// be of that kind, or absent. A malformed list, or a number that does not fit, throws a Fault.
size_t read_values(Value value, std::span<int64_t> out);
size_t read_values(Value value, std::span<float> out);
size_t read_values(Value value, std::span<std::string_view> out);

// How many items a value of any kind holds.
size_t count_values(Value value);

// What a column throws for an absent value that it needs. The loader adds the keys that the record
// does have.
class MissingKey : public Fault {
 public:
  MissingKey(const std::string& key, const char* cure)
      : Fault(concat("is missing; ", cure), key), cure_(cure) {}

  // `keys` is KeyListing::text() for the record.
  Fault among(std::string_view keys) const {
    return Fault(concat("is missing from the record, which has ", keys, "; ", cure_), key());
  }

 private:
  const char* cure_;
};

}  // namespace fastread
