// fastread._native. Its stub, _native.pyi, has the signatures.
#include <pybind11/numpy.h>
#include <pybind11/stl.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "base/machine.h"
#include "image/codecs/jpeg.h"
#include "image/formats.h"
#include "image/huffman/entry_points.h"
#include "io/inflate.h"
#include "kernels/kernels.h"
#include "python/bindings.h"
#include "python/values.h"
#include "values/wire.h"

namespace py = pybind11;

namespace {

// Makes this process's exit status 1 where it would be 0. Python's own exit handlers can neither
// see the status nor change it.
void fail_at_exit(bool fail) {
  static std::atomic<pid_t> failing{0};
  [[maybe_unused]] static const int registered = on_exit(
      [](int status, void* /*argument*/) {
        if (status != 0 || failing != getpid()) return;
        std::fflush(nullptr);
        _exit(1);
      },
      nullptr);
  failing = fail ? getpid() : 0;
}

}  // namespace

PYBIND11_MODULE(_native, module) {
  using namespace fastread;
  // NOLINTNEXTLINE(performance-unnecessary-value-param): pybind11 fixes the signature.
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      if (thrown) std::rethrow_exception(thrown);
    } catch (const DataError& error) {
      const py::object raised = to_python(error);
      py::set_error(py::type::handle_of(raised), raised);
    } catch (const std::bad_alloc& error) {
      py::set_error(PyExc_MemoryError, memory_message(error).c_str());
    }
  });

  // Asking here makes a bad setting in the environment fail at import.
  most_nesting();
  chosen_huffman();
  huffman::entry_point_bytes();
  environment_flag("FASTREAD_MMAP");
  module.attr("KERNELS") = kernels().name;
  module.attr("LIBJPEG_IS_TURBO") = libjpeg_is_turbo();
  module.attr("INFLATE") = inflate_library();
  py::list supported;
  for (const Kernels* set : supported_kernels()) supported.append(set->name);
  module.attr("SUPPORTED_KERNELS") = supported;
  py::list built;
  for (const Format& format : formats()) {
    if (format.make != nullptr) built.append(format.name);
  }
  module.attr("IMAGE_FORMATS") = built;
  module.attr("VERSION") = FASTREAD_VERSION;

  // pybind11 looks NumPy up on first use, and lets go of the GIL to do it. Now is a safe time.
  py::dtype::of<int64_t>();

  module.def("image_format", [](std::string_view head) {
    const Format* format = find_format(as_bytes(head));
    return format != nullptr ? std::optional(format->name) : std::nullopt;
  });
  module.def("environment_flag", environment_flag);
  module.def("fail_at_exit", fail_at_exit);
  module.def("usable_cpus", usable_cpus);

  bind_network(module);
  bind_reader(module);
  bind_loader(module);
  bind_features(module);
  bind_writer(module);
  bind_table(module);
  bind_coco(module);
  bind_dlpack(module);
  bind_examples(module);
  bind_augmentation(module);
}
