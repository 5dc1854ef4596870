#include "python/written_values.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <unordered_set>
#include <utility>

#include "base/error.h"
#include "python/gil.h"

namespace py = pybind11;

namespace fastread {
namespace {

using writing::FeatureValues;

// NumPy's type numbers from bool to double, on a system with a 64-bit long.
constexpr std::array kNumpyNumbers{DType::kBool,   DType::kInt8,  DType::kUint8,  DType::kInt16,
                                   DType::kUint16, DType::kInt32, DType::kUint32, DType::kInt64,
                                   DType::kUint64, DType::kInt64, DType::kUint64, DType::kFloat32,
                                   DType::kFloat64};
constexpr int kNumpyObject = 17;
constexpr int kNumpyHalf = 23;

std::optional<DType> number_dtype(const py::dtype& dtype) {
  if (dtype.byteorder() == '>') return {};
  if (dtype.num() == kNumpyHalf) return DType::kFloat16;
  if (std::cmp_greater_equal(dtype.num(), kNumpyNumbers.size())) return {};
  return kNumpyNumbers[static_cast<size_t>(dtype.num())];
}

// The dtype of a NumPy scalar such as np.int64(3), whose number follows its object header.
std::optional<DType> scalar_dtype(PyObject* value) {
  static std::array<PyObject*, kNumpyNumbers.size()> types{};  // The GIL guards this.
  for (size_t i = 0; i < types.size(); ++i) {
    if (types[i] == nullptr) types[i] = py::dtype(static_cast<int>(i)).attr("type").ptr();
    if (types[i] == reinterpret_cast<PyObject*>(Py_TYPE(value))) return kNumpyNumbers[i];
  }
  return {};
}

// The last axis of an array of numbers.
FeatureValues last_axis(const py::array& array) {
  const std::optional<DType> dtype = number_dtype(array.dtype());
  if (!dtype) throw py::type_error("expected an array of native numbers");
  const py::ssize_t axis = array.ndim() - 1;
  return {static_cast<const uint8_t*>(array.data()), static_cast<size_t>(array.shape(axis)),
          array.strides(axis), *dtype};
}

bool is_mapping(py::handle value) {
  return PyDict_Check(value.ptr()) ||
         py::isinstance(value, py::module_::import("collections.abc").attr("Mapping"));
}

}  // namespace

std::vector<writing::NamedValues> WrittenValues::record(py::handle mapping) {
  if (!is_mapping(mapping)) {
    throw py::type_error(concat("write takes a dict or bytes, not ",
                                std::string(py::str(py::type::handle_of(mapping).attr("__name__"))),
                                "; for a protobuf message, pass message.SerializeToString()"));
  }
  std::vector<writing::NamedValues> features;
  features.reserve(py::len(mapping));
  kept_.reserve(2 * features.capacity());
  add_entries(mapping, "", features);
  if (keys_may_repeat_) {
    std::pmr::unordered_set<std::string_view> keys(&memory_);
    for (const writing::NamedValues& feature : features) {
      if (!keys.insert(feature.key).second)
        throw writing::Refusal(feature.key, {}, "two entries have this key");
    }
  }
  return features;
}

writing::BatchColumn WrittenValues::column(std::string key, py::handle column) {
  keep(column);
  if (py::isinstance<py::tuple>(column)) {
    const auto [numbers, splits] =
        column.cast<std::pair<py::array, py::array_t<int64_t, py::array::c_style>>>();
    keep(numbers);
    return {std::move(key), last_axis(numbers),
            std::span(splits.data(), static_cast<size_t>(splits.size()))};
  }
  if (py::isinstance<py::array>(column)) {
    const auto array = py::reinterpret_borrow<py::array>(column);
    return {std::move(key),
            writing::NumberMatrix{last_axis(array), static_cast<size_t>(array.shape(0)),
                                  array.strides(0)}};
  }
  const auto list = column.cast<py::list>();
  std::vector<FeatureValues> rows;
  rows.reserve(list.size());
  while (rows.size() < list.size()) {
    const py::object value = list[rows.size()];
    const std::optional<FeatureValues> values = view(value.ptr());
    rows.push_back(values ? *values : simplified(value, key, rows.size()));
  }
  return {std::move(key), std::move(rows)};
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is limited.
void WrittenValues::add_entries(py::handle mapping, std::string_view prefix,
                                std::vector<writing::NamedValues>& features) {
  constexpr size_t kMostNesting = 1000;
  const auto own = py::reinterpret_borrow<py::object>(mapping);
  const py::dict entries =
      PyDict_CheckExact(mapping.ptr()) ? py::dict(own) : py::dict(own.attr("items")());
  for (const auto [name, entry] : entries) {
    const auto value = py::reinterpret_borrow<py::object>(entry);
    const std::string_view key = key_of(name, prefix);
    if (const std::optional<FeatureValues> values = view(value.ptr())) {
      features.push_back({key, *values});
    } else if (!is_mapping(value)) {
      features.push_back({key, simplified(value, key, {})});
    } else if (std::cmp_less(std::ranges::count(key, '/'), kMostNesting)) {
      keys_may_repeat_ = true;
      add_entries(value, std::string(key) + "/", features);
    } else {
      throw py::value_error("cannot write a dict that is over 1,000 deep, or that holds itself");
    }
  }
}

std::string_view WrittenValues::key_of(py::handle key, std::string_view prefix) {
  if (!PyUnicode_Check(key.ptr()) && !PyBytes_Check(key.ptr())) {
    throw py::type_error(
        concat("the keys of a record must be strings, not ", std::string(py::repr(key))));
  }
  std::optional<std::string_view> text = view_text(key.ptr());
  keys_may_repeat_ |= !text || !PyUnicode_CheckExact(key.ptr());
  if (!text) text = view_text(key.attr("encode")("utf-8", "surrogateescape").ptr());
  const std::string_view name = text.value_or("");
  if (prefix.empty()) return name;
  auto* joined = static_cast<char*>(memory_.allocate(prefix.size() + name.size(), 1));
  std::ranges::copy(name, std::ranges::copy(prefix, joined).out);
  return {joined, prefix.size() + name.size()};
}

std::optional<FeatureValues> WrittenValues::view(PyObject* value) {
  if (value == Py_None) return FeatureValues{};
  if (PyList_CheckExact(value) || PyTuple_CheckExact(value)) {
    const auto size = static_cast<size_t>(PySequence_Fast_GET_SIZE(value));
    return size == 0 ? FeatureValues{} : view_items({PySequence_Fast_ITEMS(value), size});
  }
  // A subclass may have a mask.
  if (Py_TYPE(value) == py::detail::npy_api::get().PyArray_Type_)
    return view_array(py::reinterpret_borrow<py::array>(value));
  return view_items({&value, 1});
}

template <typename T, typename Convert>
std::optional<FeatureValues> WrittenValues::converted(std::span<PyObject* const> items, DType dtype,
                                                      const Convert& convert) {
  auto* out = static_cast<T*>(memory_.allocate(std::max<size_t>(items.size(), 1) * sizeof(T), 8));
  for (size_t i = 0; i < items.size(); ++i) {
    const std::optional<T> item = convert(items[i]);
    if (!item) return {};
    std::construct_at(out + i, *item);
  }
  return FeatureValues{reinterpret_cast<const uint8_t*>(out), items.size(), sizeof(T), dtype};
}

std::optional<FeatureValues> WrittenValues::view_items(std::span<PyObject* const> items) {
  PyObject* first = items[0];
  if (PyLong_CheckExact(first) || PyBool_Check(first)) {
    return converted<int64_t>(items, DType::kInt64, [](PyObject* item) -> std::optional<int64_t> {
      if (!PyLong_CheckExact(item) && !PyBool_Check(item)) return {};
      int overflow = 0;
      const int64_t number = PyLong_AsLongLongAndOverflow(item, &overflow);
      return overflow == 0 ? std::optional(number) : std::nullopt;
    });
  }
  if (PyFloat_CheckExact(first)) {
    return converted<double>(items, DType::kFloat64, [](PyObject* item) -> std::optional<double> {
      if (PyFloat_CheckExact(item)) return PyFloat_AS_DOUBLE(item);
      // A larger integer might be rounded.
      int overflow = 1;
      const int64_t number =
          PyLong_CheckExact(item) ? PyLong_AsLongLongAndOverflow(item, &overflow) : 0;
      if (overflow != 0 || number < -(1 << 24) || number > 1 << 24) return {};
      return static_cast<double>(number);
    });
  }
  if (PyBytes_Check(first) || PyUnicode_Check(first)) {
    return converted<std::string_view>(items, DType::kBytes,
                                       [this](PyObject* item) { return view_text(item); });
  }
  const std::optional<DType> dtype = scalar_dtype(first);
  if (!dtype) return {};
  return converted<uint64_t>(items, *dtype, [&](PyObject* item) -> std::optional<uint64_t> {
    if (Py_TYPE(item) != Py_TYPE(first)) return {};
    uint64_t bits = 0;
    std::memcpy(&bits, item + 1, size_of(*dtype));
    return bits;
  });
}

std::optional<FeatureValues> WrittenValues::view_array(const py::array& array) {
  const bool contiguous = (array.flags() & py::array::c_style) != 0;
  const auto size = static_cast<size_t>(array.size());
  if (contiguous && array.dtype().num() == kNumpyObject) {
    return converted<std::string_view>(
        {static_cast<PyObject* const*>(array.data()), size}, DType::kBytes,
        [this](PyObject* item) { return item != nullptr ? view_text(item) : std::nullopt; });
  }
  const std::optional<DType> dtype = number_dtype(array.dtype());
  if (!dtype || (!contiguous && array.ndim() != 1)) return {};
  keep(array);
  return FeatureValues{static_cast<const uint8_t*>(array.data()), size,
                       contiguous ? array.itemsize() : array.strides(0), *dtype};
}

std::optional<std::string_view> WrittenValues::view_text(PyObject* value) {
  const char* text = nullptr;
  Py_ssize_t size = 0;
  if (PyBytes_Check(value)) {
    text = PyBytes_AS_STRING(value);
    size = PyBytes_GET_SIZE(value);
  } else if (PyUnicode_Check(value)) {
    text = PyUnicode_AsUTF8AndSize(value, &size);
    if (text == nullptr) PyErr_Clear();
  }
  if (text == nullptr) return {};
  keep(value);
  return std::string_view(text, static_cast<size_t>(size));
}

FeatureValues WrittenValues::simplified(py::handle value, std::string_view key,
                                        std::optional<size_t> row) {
  try {
    const py::object simple = or_sleep_at_exit([&] { return simplify_(value); });
    if (const std::optional<FeatureValues> values = view(simple.ptr())) return *values;
  } catch (const py::error_already_set& error) {
    if (!error.matches(PyExc_ValueError)) throw;
    throw writing::Refusal(key, row, std::string(py::str(error.value())));
  }
  throw py::type_error("expected None or a flat array");
}

void WrittenValues::keep(py::handle object) {
  kept_.push_back(py::reinterpret_borrow<py::object>(object));
}

}  // namespace fastread
