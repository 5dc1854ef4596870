// Shows Python what a recipe draws, so that tests can compare its distribution with other
// libraries'. It needs the GIL.
#pragma once

#include <pybind11/pybind11.h>

#include <vector>

namespace fastread {

// `image` is an encoded image column. For each key, returns a list of the operations and then the
// erasures: (name, amount), ("warp", xx, xy, x0, yx, yy, y0), ("erase", left, top, right, bottom).
pybind11::list draw_augmentations(std::string_view image, const std::vector<uint64_t>& keys,
                                  size_t width, size_t height);

}  // namespace fastread
