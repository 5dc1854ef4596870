// The parts of the native module, each in the file of its name. The module's initialiser calls each
// once, with the GIL. _native.pyi has the signatures.
#pragma once

#include <pybind11/pybind11.h>

namespace fastread {

void bind_augmentation(pybind11::module_& module);
void bind_coco(pybind11::module_& module);
void bind_dlpack(pybind11::module_& module);
void bind_examples(pybind11::module_& module);
void bind_features(pybind11::module_& module);
void bind_loader(pybind11::module_& module);
void bind_network(pybind11::module_& module);
void bind_reader(pybind11::module_& module);
void bind_table(pybind11::module_& module);
void bind_writer(pybind11::module_& module);

}  // namespace fastread
