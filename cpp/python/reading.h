// Binding the engine's classes into the native module. _native.pyi has their signatures.
#pragma once

#include <pybind11/pybind11.h>

namespace fastread {

void bind_reader(pybind11::module_& module);
void bind_loader(pybind11::module_& module);
void bind_features(pybind11::module_& module);
void bind_table(pybind11::module_& module);
void bind_coco(pybind11::module_& module);

}  // namespace fastread
