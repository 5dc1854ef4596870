// Whole Examples as Python objects, for encoding plans and for showing records.
#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include "python/bindings.h"
#include "values/example_map.h"

namespace py = pybind11;

namespace fastread {
namespace {

template <typename T>
std::span<const T> view_of(py::handle array) {
  if (!py::isinstance<py::array_t<T, py::array::c_style>>(array)) {
    throw py::type_error("expected a contiguous int64 or float32 array");
  }
  const auto typed = py::reinterpret_borrow<py::array_t<T>>(array);
  return {typed.data(), static_cast<size_t>(typed.size())};
}

ValueList values_of(py::handle value) {
  if (value.is_none()) return {};
  if (py::isinstance<py::list>(value)) return value.cast<std::vector<std::string_view>>();
  if (py::isinstance<py::array_t<float>>(value)) return view_of<float>(value);
  return view_of<int64_t>(value);
}

template <typename T>
std::vector<T> all_values(Value feature) {
  std::vector<T> values(count_values(feature));
  read_values(feature, std::span(values));
  return values;
}

py::list listed_values(Value feature) {
  if (feature.kind() == ValueKind::kInt64) return py::cast(all_values<int64_t>(feature));
  if (feature.kind() == ValueKind::kFloat) return py::cast(all_values<float>(feature));
  py::list texts;
  for (const std::string_view text : all_values<std::string_view>(feature))
    texts.append(py::bytes(text));
  return texts;
}

// An Example as two dicts: each feature's list of values, and each feature list's list of those.
py::tuple decode_example(std::string_view record) {
  try {
    const ExampleMap example(as_bytes(record));
    py::dict features;
    py::dict lists;
    for (const auto& [key, feature] : example.features)
      features[py::bytes(key)] = listed_values(feature);
    for (const auto& [key, steps] : example.lists) {
      py::list own;
      for (const Value step : steps) own.append(listed_values(step));
      lists[py::bytes(key)] = own;
    }
    return py::make_tuple(features, lists);
  } catch (const Fault& fault) {
    throw py::value_error(fault.what());
  }
}

// Serializes a dict as an Example's features. Its keys are bytes, and each value is None, a list of
// bytes, or a flat int64 or float32 array.
py::bytes encode_features(const py::dict& features) {
  std::vector<std::pair<std::string_view, ValueList>> entries;
  for (const auto& [key, value] : features) {
    entries.emplace_back(key.cast<std::string_view>(), values_of(value));
  }
  return encode_example(entries);
}

}  // namespace

void bind_examples(py::module_& module) {
  module.def("decode_example", decode_example);
  module.def("encode_example", encode_features);
}

}  // namespace fastread
