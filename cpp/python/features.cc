// What Category and Array ask of the engine before any batch is read.
#include <pybind11/stl.h>

#include "columns/category_ids.h"
#include "python/bindings.h"
#include "python/gil.h"
#include "values/stored_array.h"

namespace py = pybind11;

namespace fastread {

void bind_features(py::module_& module) {
  module.def("encode_lines", [](std::string_view text) {
    return py::bytes(result_without_gil([&](const Poll&) { return encode_lines(text); }));
  });
  module.def("encode_words", [](const py::iterable& words) {
    std::string encoded;
    for (const py::handle word : words) append_word(encoded, word.cast<std::string_view>());
    return py::bytes(encoded);
  });
  module.def("category_id", [](std::string_view plan, std::string_view word) {
    try {
      return CategoryIds(PlanNode::root(plan)).id_of(word);
    } catch (const Fault& fault) {
      throw py::value_error(fault.what());
    }
  });
  module.def("array_dtype", [](std::string_view bytes) {
    try {
      return name_of(parse_array(as_bytes(bytes)).dtype);
    } catch (const Fault& fault) {
      throw py::value_error(fault.what());
    }
  });
  py::class_<Vocabulary, std::shared_ptr<Vocabulary>>(module, "Vocabulary")
      .def(py::init([](std::string_view name, std::string_view encoded) {
        return result_without_gil([&](const Poll&) { return Vocabulary::shared(name, encoded); });
      }))
      .def("__len__", &Vocabulary::size)
      .def("encoded", [](const Vocabulary& self) { return py::bytes(self.encoded()); })
      .def("first_repeat", [](const Vocabulary& self) -> py::object {
        const auto& repeat = self.first_repeat();
        if (!repeat) return py::none();
        return py::make_tuple(repeat->first, repeat->second, py::bytes(repeat->word));
      });
}

}  // namespace fastread
