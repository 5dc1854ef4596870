#include <pybind11/stl.h>

#include "loader/loop.h"
#include "order/passes.h"
#include "python/bindings.h"
#include "python/gil.h"
#include "python/values.h"

namespace py = pybind11;

namespace fastread {
namespace {

using py::literals::operator""_a;

template <typename Nanoseconds>
py::dict by_phase(const Nanoseconds& ns_of_phase) {
  py::dict stages;
  for (size_t i = 0; i < kPhaseNames.size(); ++i) stages[py::str(kPhaseNames[i])] = ns_of_phase(i);
  return stages;
}

py::dict stats_of(Loader& loader) {
  const Stats& stats = loader.stats();
  py::list snapshots;
  for (const Stats::Snapshot& then : stats.snapshots()) {
    snapshots.append(py::dict("starts_epoch"_a = then.starts_epoch, "batches"_a = then.batches,
                              "wait_ns"_a = then.wait_ns, "consumer_ns"_a = then.consumer_ns,
                              "stage_ns"_a = by_phase([&](size_t i) { return then.phase_ns[i]; })));
  }
  return py::dict(
      "rows"_a = stats.rows.get(), "batches"_a = stats.batches.get(),
      "errors"_a = loader.errors().total(), "bytes"_a = stats.bytes.get(),
      "batches_ahead"_a = stats.batches_ahead.get(), "wait_ns"_a = stats.wait_ns.get(),
      "consumer_ns"_a = stats.consumer_ns.get(), "cpu_decoded"_a = stats.cpu_decoded.get(),
      "cache_hits"_a = stats.cache_hits.get(), "cache_misses"_a = stats.cache_misses.get(),
      "cache_bytes"_a = loader.cached_bytes(), "snapshots"_a = snapshots,
      "stage_ns"_a = by_phase([&](size_t i) { return stats.phase_ns[i].get(); }));
}

// An epoch and a row.
using PositionPair = std::pair<uint64_t, uint64_t>;

Position position_of(PositionPair pair) { return {pair.first, pair.second}; }
PositionPair pair_of(Position position) { return {position.epoch, position.row}; }

py::object outputs_or_none(std::optional<Outputs> outputs) {
  if (!outputs) return py::none();
  return to_python(std::move(*outputs));
}

void bind_loop(py::module_& module) {
  py::class_<Loop, std::shared_ptr<Loop>>(module, "Loop")
      .def(py::init(
          [](std::shared_ptr<Loader> loader, PositionPair start, std::optional<uint64_t> epochs) {
            return share_in_process(
                std::make_unique<Loop>(std::move(loader), position_of(start), epochs));
          }))
      .def("next",
           [](Loop& self) -> py::object {
             std::optional<Batch> batch =
                 result_without_gil([&](const Poll& poll) { return self.next(poll); });
             if (!batch) return py::none();
             return to_python(std::move(batch->outputs));
           })
      .def("take_ahead",
           [](Loop& self, size_t skipped) {
             return outputs_or_none(result_without_gil(
                 [&](const Poll& poll) { return self.take_ahead(skipped, poll); }));
           })
      .def("remake_front",
           [](Loop& self) {
             Loop::Remade remade =
                 result_without_gil([&](const Poll& poll) { return self.remake_front(poll); });
             return py::make_tuple(outputs_or_none(std::move(remade.outputs)),
                                   remade.found_bad_row);
           })
      .def("add_wait",
           [](const Loop& self, std::string_view phase, uint64_t ns) {
             const auto number = std::ranges::find(kPhaseNames, phase) - kPhaseNames.begin();
             self.loader().stats().phase_ns.at(static_cast<size_t>(number)).add(ns);
           })
      .def("add_cpu_decoded",
           [](const Loop& self, uint64_t images) { self.loader().stats().cpu_decoded.add(images); })
      .def("take_warnings", [](const Loop& self) { return self.loader().take_warnings(); })
      .def("delivered", [](const Loop& self) { return pair_of(self.delivered()); })
      .def("check_epochs_at_last_batch", &Loop::check_epochs_at_last_batch)
      .def(
          "close",
          [](Loop& self, bool keep_prefetched) {
            without_gil([&](const Poll&) { self.close(keep_prefetched); });
          },
          py::arg("keep_prefetched"));
}

// An epoch, a row, and the epochs done.
using StartTuple = std::tuple<uint64_t, uint64_t, uint64_t>;

PassStart pass_start(StartTuple start) {
  return {{std::get<0>(start), std::get<1>(start)}, std::get<2>(start)};
}

StartTuple start_tuple(PassStart start) {
  return {start.position.epoch, start.position.row, start.epochs_done};
}

void bind_passes(py::module_& module) {
  module.def("note_dataset", [](int64_t id, StartTuple at) { note_dataset(id, pass_start(at)); });
  module.def("move_passes", [](int64_t id, StartTuple at) { move_passes(id, pass_start(at)); });
  module.def("note_fixed_pass",
             [](int64_t id, StartTuple at) { note_fixed_pass(id, pass_start(at).position); });
  module.def("begin_pass", [](int64_t id, StartTuple at, std::optional<uint64_t> epochs) {
    return start_tuple(begin_pass(id, pass_start(at), epochs, std::nullopt));
  });
  module.def("end_passes", end_passes);
  module.def("expect_more_passes", expect_more_passes);
  module.def("next_pass", [](int64_t id) { return start_tuple(next_pass(id)); });
  module.def("set_next_pass", [](int64_t id, StartTuple at) { set_next_pass(id, pass_start(at)); });
  module.def("expect_whole_pass", [](StartTuple at) { expect_whole_pass(pass_start(at)); });
  module.def("datasets_have_read", datasets_have_read, py::arg("id"), py::arg("forget"));
}

}  // namespace

void bind_loader(py::module_& module) {
  py::class_<Loader, std::shared_ptr<Loader>>(module, "Loader")
      .def(py::init([](int64_t id, std::string_view plan, std::shared_ptr<Reader> reader,
                       std::shared_ptr<Reader> fallback, const Loader* counted_with) {
             return Loader::create(id, PlanNode::root(plan), std::move(reader), std::move(fallback),
                                   counted_with != nullptr ? counted_with->tally() : nullptr);
           }),
           py::arg("id"), py::arg("plan"), py::arg("reader"), py::arg("fallback"),
           py::arg("counted_with") = nullptr)
      .def("replay",
           [](const Loader& self, const std::shared_ptr<Reader>& reader,
              StartTuple start) -> py::object {
             const PassStart at = pass_start(start);
             std::optional<Batch> batch = result_without_gil([&](const Poll& poll) {
               return self.replay(reader, at.position, at.epochs_done, poll);
             });
             if (!batch) return py::none();
             return to_python(std::move(batch->outputs));
           })
      .def("streams",
           [](const Loader& self) {
             return result_without_gil([&](const Poll& poll) { return self.streams(poll); });
           })
      .def("steps_from",
           [](Loader& self, uint64_t row) {
             return result_without_gil(
                 [&](const Poll& poll) { return self.schedule(row, poll).steps(); });
           })
      .def("steps_in_epoch",
           [](Loader& self) {
             return result_without_gil([&](const Poll& poll) {
               return Schedule(self.batching(), self.count_rows(poll)).steps();
             });
           })
      .def("start_of",
           [](Loader& self, uint64_t step) {
             return result_without_gil(
                 [&](const Poll& poll) { return self.schedule(0, poll).start_of(step); });
           })
      .def("advance",
           [](Loader& self, PositionPair start, uint64_t steps, uint64_t epochs_done) {
             return pair_of(result_without_gil([&](const Poll& poll) {
               return self.step_numbers(poll).advance(position_of(start), steps, epochs_done);
             }));
           })
      .def("steps_of_loop",
           [](Loader& self, PositionPair start, std::optional<uint64_t> epochs) {
             const Span steps = result_without_gil([&](const Poll& poll) {
               return self.step_numbers(poll).of_loop(position_of(start), epochs);
             });
             return std::pair(steps.begin, steps.end);
           })
      .def("set_interleave",
           [](Loader& self, size_t files) {
             without_gil([&](const Poll&) { self.set_interleave(files); });
           })
      .def("counts_for_state",
           [](Loader& self, PositionPair position) {
             return result_without_gil([&](const Poll& poll) {
               return self.counts_for_state(position_of(position), poll);
             });
           })
      .def("learn_counts",
           [](Loader& self, PositionPair position, const std::vector<int64_t>& counts) {
             return result_without_gil([&](const Poll& poll) {
               return self.learn_counts(position_of(position), counts, poll);
             });
           })
      .def("stats", stats_of)
      .def("errors",
           [](Loader& self) {
             py::list errors;
             for (const DataError& error : self.errors().latest()) errors.append(to_python(error));
             return errors;
           })
      .def("keep_all_errors", [](Loader& self) { self.errors().keep_all(); })
      .def("stop", [](Loader& self) { without_gil([&](const Poll&) { self.stop(); }); });
  bind_loop(module);
  bind_passes(module);
}

}  // namespace fastread
