// Binds the native half of fr.Writer.
#pragma once

#include <pybind11/pybind11.h>

namespace fastread {

void bind_writer(pybind11::module_& module);

}  // namespace fastread
