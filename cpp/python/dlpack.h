// Lending memory through DLPack, in capsules whose deleters need neither the GIL nor CUDA.
#pragma once

#include <pybind11/pybind11.h>

namespace fastread {

void bind_dlpack(pybind11::module_& module);

}  // namespace fastread
