// Views Python's values as the features of records. All of this needs the GIL, but the views can be
// read without it for as long as the WrittenValues lives.
#pragma once

#include <pybind11/numpy.h>

#include <array>
#include <memory_resource>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "writing/batch_column.h"

namespace fastread {

class WrittenValues {
 public:
  // `simplify(value)` is called for a value of an unusual type. It returns None or a flat array, or
  // raises ValueError.
  explicit WrittenValues(pybind11::handle simplify) : simplify_(simplify) {}

  // The features of a mapping, with the keys of nested ones joined by "/".
  std::vector<writing::NamedValues> record(pybind11::handle mapping);

  // `column` is a list of rows, a 2-D array of numbers, or a tuple of flat numbers and row splits.
  writing::BatchColumn column(std::string key, pybind11::handle column);

 private:
  void add_entries(pybind11::handle mapping, std::string_view prefix,
                   std::vector<writing::NamedValues>& features);
  std::string_view key_of(pybind11::handle key, std::string_view prefix);

  // These return nothing for a value that needs `simplify`.
  std::optional<writing::FeatureValues> view(PyObject* value);
  std::optional<writing::FeatureValues> view_items(std::span<PyObject* const> items);
  std::optional<writing::FeatureValues> view_array(const pybind11::array& array);
  std::optional<std::string_view> view_text(PyObject* value);
  template <typename T, typename Convert>
  std::optional<writing::FeatureValues> converted(std::span<PyObject* const> items, DType dtype,
                                                  const Convert& convert);

  writing::FeatureValues simplified(pybind11::handle value, std::string_view key,
                                    std::optional<size_t> row);
  void keep(pybind11::handle object);

  pybind11::handle simplify_;
  bool keys_may_repeat_ = false;
  std::array<std::byte, 2048> first_memory_;
  std::pmr::monotonic_buffer_resource memory_{first_memory_.data(), first_memory_.size()};
  // Another thread may empty a list or a dict while its items are being written.
  std::vector<pybind11::object> kept_;
};

}  // namespace fastread
