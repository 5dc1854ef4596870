#include "python/values.h"

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <array>

#include "python/gil.h"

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

py::dict to_python(const std::map<std::string, KeySurvey>& keys) {
  py::dict out;
  for (const auto& [key, survey] : keys) {
    out[py::bytes(key)] = py::make_tuple(name_of(survey.kind), std::min(survey.fewest, survey.most),
                                         survey.most, survey.seen);
  }
  return out;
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
