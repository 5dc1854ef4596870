#include "values/example_map.h"

#include "values/example.h"

namespace fastread {
namespace {

void append_varint(std::string& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) out += static_cast<char>(value | 0x80);
  out += static_cast<char>(value);
}

void append_field(std::string& out, size_t number, std::string_view value) {
  append_varint(out, number << 3 | static_cast<size_t>(WireType::kDelimited));
  append_varint(out, value.size());
  out += value;
}

std::string field(size_t number, std::string_view value) {
  std::string out;
  append_field(out, number, value);
  return out;
}

std::string encode_list(const ValueList& values) {
  std::string list;
  if (const auto* strings = std::get_if<std::vector<std::string_view>>(&values)) {
    for (const std::string_view value : *strings) append_field(list, 1, value);
    return list;
  }
  if (const auto* floats = std::get_if<std::span<const float>>(&values)) {
    list.append(reinterpret_cast<const char*>(floats->data()), floats->size_bytes());
  } else {
    for (const int64_t value : std::get<std::span<const int64_t>>(values)) {
      append_varint(list, static_cast<uint64_t>(value));
    }
  }
  return list.empty() ? list : field(1, list);
}

}  // namespace

ExampleMap::ExampleMap(Bytes record) {
  for_each_entry(record, kFeaturesField, [&](Bytes entry) {
    expect_map_entry(entry);
    features[as_text(key_of(entry))] = Value::from_entry(entry);
  });
  for_each_entry(record, kFeatureListsField, [&](Bytes entry) {
    std::vector<Value>& steps = lists[as_text(key_of(entry))];
    steps.clear();
    sequence_of(entry).for_each_step([&](Value step) { steps.push_back(step); });
  });
}

std::string encode_example(std::span<const std::pair<std::string_view, ValueList>> features) {
  std::string map;
  for (const auto& [key, values] : features) {
    std::string entry = field(1, key);
    // The alternatives of ValueList are in the order of ValueKind.
    append_field(entry, 2, values.index() == 0 ? "" : field(values.index(), encode_list(values)));
    append_field(map, 1, entry);
  }
  return field(kFeaturesField, map);
}

}  // namespace fastread
