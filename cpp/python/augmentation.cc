#include "python/augmentation.h"

#include "image/augment/recipe.h"

namespace fastread {

pybind11::list draw_augmentations(std::string_view image, const std::vector<uint64_t>& keys,
                                  size_t width, size_t height) {
  const Recipe recipe(PlanNode::root(image));
  pybind11::list all;
  for (const uint64_t key : keys) {
    const Augmentation augmentation = recipe.draw(key, {width, height});
    pybind11::list drawn;
    for (const Operation& operation : augmentation.operations) {
      const auto& [xx, xy, x0, yx, yy, y0] = operation.warp;
      drawn.append(operation.kind == OperationKind::kWarp
                       ? pybind11::tuple(pybind11::make_tuple("warp", xx, xy, x0, yx, yy, y0))
                       : pybind11::tuple(pybind11::make_tuple(colour_step_name(operation.kind),
                                                              operation.amount)));
    }
    for (const Erasure& erasure : augmentation.erasures) {
      const auto& [left, top, right, bottom] = erasure.region;
      drawn.append(pybind11::make_tuple("erase", left, top, right, bottom));
    }
    all.append(drawn);
  }
  return all;
}

}  // namespace fastread
