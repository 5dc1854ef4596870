// What the Python layer needs of the network itself: listing buckets, and passing credentials on.
#pragma once

#include <pybind11/pybind11.h>

namespace fastread {

void bind_network(pybind11::module_& module);

}  // namespace fastread
