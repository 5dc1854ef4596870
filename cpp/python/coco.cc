// The columns of a COCO file, as lists and NumPy arrays.
#include <pybind11/numpy.h>

#include <charconv>

#include "coco/coco_file.h"
#include "plan/http_plan.h"
#include "python/bindings.h"
#include "python/gil.h"

namespace py = pybind11;

namespace fastread {
namespace {

// An int for a whole number that int64 holds, and otherwise the id's text as bytes.
py::object id_object(const CocoId& id) {
  int64_t number = 0;
  const char* const end = std::to_address(id.text.end());
  const auto [stop, error] = std::from_chars(id.text.data(), end, number);
  if (id.is_string || error != std::errc() || stop != end) return py::bytes(id.text);
  return py::int_(number);
}

template <typename Entry, typename Get>
py::list list_of(const std::vector<Entry>& entries, const Get& get) {
  py::list items;
  for (const Entry& entry : entries) items.append(get(entry));
  return items;
}

template <typename T>
py::array_t<T> copied_array(const std::vector<T>& values) {
  return py::array_t<T>(std::ssize(values), values.data());
}

py::dict coco_columns(const std::string& path, std::string_view plan) {
  const std::unique_ptr<const Http> http = http_of(PlanNode::root(plan));
  const CocoFile file =
      result_without_gil([&](const Poll& poll) { return read_coco(path, http.get(), poll); });
  std::vector<int64_t> sizes;
  for (const CocoImage& image : file.images)
    sizes.insert(sizes.end(), image.size.begin(), image.size.end());
  const auto id_of = [](const auto& entry) { return id_object(entry.id); };
  py::dict out;
  out["image_ids"] = list_of(file.images, id_of);
  out["file_names"] = list_of(file.images, [](const auto& i) { return py::bytes(i.file_name); });
  out["urls"] = list_of(file.images, [](const auto& i) { return py::bytes(i.url); });
  out["sizes"] = copied_array(sizes);
  out["category_ids"] = list_of(file.categories, id_of);
  out["names"] = list_of(file.categories, [](const auto& c) { return py::bytes(c.name); });
  out["row_splits"] = copied_array(file.row_splits);
  out["boxes"] = copied_array(file.boxes);
  out["categories"] = copied_array(file.categories_of);
  out["crowds"] = copied_array(file.crowds);
  return out;
}

}  // namespace

void bind_coco(py::module_& module) { module.def("read_coco", coco_columns); }

}  // namespace fastread
