// Shows Python what a recipe draws, so that tests can compare its distribution with other
// libraries'.
#include <pybind11/stl.h>

#include "image/augment/recipe.h"
#include "python/bindings.h"

namespace py = pybind11;

namespace fastread {
namespace {

// `image` is an encoded image column. For each key, returns a list of the operations and then the
// erasures: (name, amount), ("warp", xx, xy, x0, yx, yy, y0), ("erase", left, top, right, bottom).
py::list draw_augmentations(std::string_view image, const std::vector<uint64_t>& keys, size_t width,
                            size_t height) {
  const Recipe recipe(PlanNode::root(image));
  py::list all;
  for (const uint64_t key : keys) {
    const Augmentation augmentation = recipe.draw(key, {width, height});
    py::list drawn;
    for (const Operation& operation : augmentation.operations) {
      const auto& [xx, xy, x0, yx, yy, y0] = operation.warp;
      drawn.append(
          operation.kind == OperationKind::kWarp
              ? py::tuple(py::make_tuple("warp", xx, xy, x0, yx, yy, y0))
              : py::tuple(py::make_tuple(colour_step_name(operation.kind), operation.amount)));
    }
    for (const Erasure& erasure : augmentation.erasures) {
      const auto& [left, top, right, bottom] = erasure.region;
      drawn.append(py::make_tuple("erase", left, top, right, bottom));
    }
    all.append(drawn);
  }
  return all;
}

}  // namespace

void bind_augmentation(py::module_& module) {
  module.def("draw_augmentations", draw_augmentations);
}

}  // namespace fastread
