#include "python/values.h"

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <array>

#include "python/gil.h"
#include "values/example_map.h"

namespace py = pybind11;

namespace fastread {
namespace {

py::dtype numpy_dtype(DType dtype) {
  if (dtype == DType::kBfloat16)
    return py::dtype::from_args(py::module_::import("ml_dtypes").attr("bfloat16"));
  // NumPy's type numbers, in the order of DType. They spare parsing a name for every array.
  constexpr std::array kNumbers{0, 1, 2, 3, 4, 5, 6, 7, 8, 23, 11, 12, -1, 17, 17};
  return py::dtype(kNumbers[static_cast<size_t>(dtype)]);
}

py::array string_array(const Tensor& tensor) {
  const py::dtype objects = numpy_dtype(DType::kBytes);
  // NumPy lets go of the GIL while it clears the memory.
  py::array array = or_sleep_at_exit([&] { return py::array(objects, tensor.shape); });
  auto* out = static_cast<PyObject**>(array.mutable_data());
  for (const std::string_view text :
       std::span(tensor.data<std::string_view>(), tensor.elements())) {
    Py_CLEAR(*out);
    *out++ = tensor.dtype == DType::kText ? py::str(text.data(), text.size()).release().ptr()
                                          : py::bytes(text.data(), text.size()).release().ptr();
  }
  return array;
}

py::array number_array(Tensor& tensor) {
  const void* data = tensor.buffer->data();
  const py::capsule owner(tensor.buffer.get(), [](void* buffer) {
    std::default_delete<Buffer>()(static_cast<Buffer*>(buffer));
  });
  std::ignore = tensor.buffer.release();
  return {numpy_dtype(tensor.dtype), tensor.shape, data, owner};
}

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

py::dict to_python(const std::map<std::string, KeySurvey>& keys) {
  py::dict out;
  for (const auto& [key, survey] : keys) {
    out[py::bytes(key)] = py::make_tuple(name_of(survey.kind), std::min(survey.fewest, survey.most),
                                         survey.most, survey.seen);
  }
  return out;
}

template <typename T>
std::vector<T> all_values(Value feature) {
  std::vector<T> values(count_values(feature));
  read_values(feature, std::span(values));
  return values;
}

py::list to_python(Value feature) {
  if (feature.kind() == ValueKind::kInt64) return py::cast(all_values<int64_t>(feature));
  if (feature.kind() == ValueKind::kFloat) return py::cast(all_values<float>(feature));
  py::list texts;
  for (const std::string_view text : all_values<std::string_view>(feature))
    texts.append(py::bytes(text));
  return texts;
}

// NOLINTNEXTLINE(misc-no-recursion): no column nests lists more than twice.
py::list arrays_of(std::span<Tensor> tensors) {
  py::list arrays;
  for (Tensor& tensor : tensors) {
    if (tensor.list) {
      arrays.append(arrays_of(*tensor.list));
    } else {
      arrays.append(is_string(tensor.dtype) ? string_array(tensor) : number_array(tensor));
    }
  }
  return arrays;
}

}  // namespace

py::list to_python(Outputs outputs) { return arrays_of(outputs.tensors); }

py::tuple to_python(const Survey& survey) {
  return py::make_tuple(survey.records, to_python(survey.features), to_python(survey.lists));
}

py::tuple decode_example(std::string_view record) {
  try {
    const ExampleMap example(as_bytes(record));
    py::dict features;
    py::dict lists;
    for (const auto& [key, feature] : example.features)
      features[py::bytes(key)] = to_python(feature);
    for (const auto& [key, steps] : example.lists) {
      py::list own;
      for (const Value step : steps) own.append(to_python(step));
      lists[py::bytes(key)] = own;
    }
    return py::make_tuple(features, lists);
  } catch (const Fault& fault) {
    throw py::value_error(fault.what());
  }
}

py::bytes encode_features(const py::dict& features) {
  std::vector<std::pair<std::string_view, ValueList>> entries;
  for (const auto& [key, value] : features) {
    entries.emplace_back(key.cast<std::string_view>(), values_of(value));
  }
  return encode_example(entries);
}

py::object to_python(const DataError& error) {
  const Place& place = error.place();
  const auto text = [](const std::string& bytes) {
    return py::bytes(bytes).attr("decode")("utf-8", "surrogateescape");
  };
  const py::object type = py::module_::import("fastread._errors").attr("DataError");
  return type(error.what(), text(place.path), place.offset, place.record,
              place.key ? text(*place.key) : py::none());
}

}  // namespace fastread
