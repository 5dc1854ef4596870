// fastread._native. Its stub, _native.pyi, has the signatures.
#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include "base/kernels/kernels.h"
#include "base/machine.h"
#include "image/formats.h"
#include "pipeline/loop.h"
#include "pipeline/tfrecord_source.h"
#include "python/gil.h"
#include "python/gpu_work.h"
#include "python/network.h"
#include "python/values.h"
#include "tfrecord/framing.h"

namespace py = pybind11;

namespace fastread {
namespace {

py::dict stats_of(Loader& loader) {
  const Stats& stats = loader.stats();
  py::dict stages;
  for (size_t i = 0; i < kStageNames.size(); ++i)
    stages[py::str(kStageNames[i])] = stats.stage_ns[i].get();
  using py::literals::operator""_a;
  return py::dict("rows"_a = stats.rows.get(), "batches"_a = stats.batches.get(),
                  "errors"_a = loader.errors().total(), "bytes"_a = stats.bytes.get(),
                  "batches_ahead"_a = stats.batches_ahead.get(), "wait_ns"_a = stats.wait_ns.get(),
                  "consumer_ns"_a = stats.consumer_ns.get(),
                  "cpu_decoded"_a = stats.cpu_decoded.get(), "stage_ns"_a = stages);
}

// The batch's arrays, and the work for its GPU images.
py::tuple gather(const std::shared_ptr<Reader>& reader,
                 const py::array_t<uint64_t, py::array::c_style>& array, size_t threads,
                 bool decode_on_cpu) {
  const std::vector<uint64_t> rows(array.data(), array.data() + array.size());
  Batch batch = released([&](const Poll& poll) {
    Stats unused;
    return assemble_now(*reader, gather_rows(reader->source(), rows, poll), unused, threads,
                        OnError::kRaise, poll,
                        decode_on_cpu ? GpuInput::kDecoded : GpuInput::kCopied);
  });
  const py::list work = GpuWork(batch, reader).to_python();
  return py::make_tuple(to_arrays(std::move(batch)), work);
}

py::object look_ahead(Loop& loop, size_t skipped) {
  std::optional<GpuWork> work;
  without_gil([&](const Poll& poll) {
    loop.look_ahead(skipped, poll, [&](const Batch& batch) {
      work.emplace(batch, loop.loader().shared_reader());
    });
  });
  if (!work) return py::none();
  return work->to_python();
}

void bind_reader(py::module_& module) {
  py::class_<Reader, std::shared_ptr<Reader>>(module, "Reader")
      .def(py::init(
          [](std::string_view plan) { return std::make_shared<Reader>(PlanNode::root(plan)); }))
      .def("counted", [](const Reader& self) { return self.source().counted(); })
      .def("rows",
           [](const Reader& self) {
             return released([&](const Poll& poll) { return self.source().rows(poll); });
           })
      .def("gather", gather)
      .def("survey", [](const Reader& self, uint64_t samples) {
        const TfRecordSource* records = self.source().as_records();
        if (records == nullptr) throw py::type_error("only TFRecords have features");
        return to_python(released([&](const Poll& poll) {
          return survey_records(records->files(poll).all(), samples, poll);
        }));
      });
}

void bind_loader(py::module_& module) {
  py::class_<Loader, std::shared_ptr<Loader>>(module, "Loader")
      .def(py::init([](int64_t id, std::string_view plan, std::shared_ptr<Reader> reader) {
        return Loader::create(id, PlanNode::root(plan), std::move(reader));
      }))
      .def("streams",
           [](const Loader& self) {
             return released([&](const Poll& poll) { return self.streams(poll); });
           })
      .def("steps_per_epoch",
           [](Loader& self) {
             return released([&](const Poll& poll) { return self.steps_per_epoch(poll); });
           })
      .def("stats", stats_of)
      .def("errors",
           [](Loader& self) {
             py::list errors;
             for (const DataError& error : self.errors().latest()) errors.append(to_python(error));
             return errors;
           })
      .def("stop", [](Loader& self) { without_gil([&](const Poll&) { self.stop(); }); });

  py::class_<Loop, std::shared_ptr<Loop>>(module, "Loop")
      .def(py::init(
          [](std::shared_ptr<Loader> loader, uint64_t epoch, std::optional<uint64_t> epochs) {
            return share_in_process(std::make_unique<Loop>(std::move(loader), epoch, epochs));
          }))
      .def("next",
           [](Loop& self) -> py::object {
             std::optional<Batch> batch =
                 released([&](const Poll& poll) { return self.next(poll); });
             if (!batch) return py::none();
             return to_arrays(std::move(*batch));
           })
      .def("look_ahead", look_ahead)
      .def("decode_front_on_cpu",
           [](Loop& self) {
             return released([&](const Poll& poll) { return self.decode_front_on_cpu(poll); });
           })
      .def("add_gpu_wait",
           [](const Loop& self, uint64_t ns) { self.loader().stats().ns(Stage::kGpu).add(ns); })
      .def("take_warnings", [](const Loop& self) { return self.loader().errors().take_warnings(); })
      .def("unread_epoch", &Loop::unread_epoch)
      .def(
          "close",
          [](Loop& self, bool hand_on) { without_gil([&](const Poll&) { self.close(hand_on); }); },
          py::arg("hand_on"));
}

}  // namespace
}  // namespace fastread

PYBIND11_MODULE(_native, module) {
  using namespace fastread;
  // NOLINTNEXTLINE(performance-unnecessary-value-param): pybind11 fixes the signature.
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      if (thrown) std::rethrow_exception(thrown);
    } catch (const DataError& error) {
      const py::object raised = to_python(error);
      py::set_error(py::type::handle_of(raised), raised);
    }
  });

  // Asking here makes a bad FASTREAD_KERNELS or FASTREAD_INFLATE fail at import.
  module.attr("KERNELS") = kernels().name;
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

  module.def("is_image",
             [](std::string_view head) { return find_format(as_bytes(head)) != nullptr; });
  module.def("usable_cpus", usable_cpus);
  module.def("encode_example", encode_features);
  module.def("frame",
             [](std::string_view payload) { return py::bytes(make_frame(as_bytes(payload))); });
  bind_network(module);
  bind_reader(module);
  bind_loader(module);
}
