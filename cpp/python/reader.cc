#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include "base/hash.h"
#include "loader/assembly.h"
#include "loader/gather.h"
#include "pack/lengths.h"
#include "plan/plan_values.h"
#include "python/bindings.h"
#include "python/gil.h"
#include "python/values.h"
#include "source/check.h"

namespace py = pybind11;

namespace fastread {
namespace {

using Numbers = py::array_t<uint64_t, py::array::c_style>;

const RecordSource& records_of(const Source& source) {
  const RecordSource* records = as_record_source(source);
  if (records == nullptr) throw py::type_error("this is for files of records only");
  return *records;
}

py::list gather(const Reader& reader, const Numbers& array, uint64_t seed, size_t threads) {
  const std::vector<uint64_t> rows(array.data(), array.data() + array.size());
  return to_python(result_without_gil([&](const Poll& poll) {
    Stats unused;
    return assemble_now(reader, gather_rows(reader, rows, poll, seed), unused, {threads}, poll)
        .outputs;
  }));
}

py::array_t<int64_t> lengths_of(const std::shared_ptr<Reader>& counter, std::string_view identity) {
  const Lengths lengths = result_without_gil([&](const Poll& poll) {
    Lengths found(counter, identity, poll);
    found.expect_all_readable(*counter, poll);
    return found;
  });
  py::array_t<int64_t> array(std::ssize(lengths.all()));
  std::ranges::copy(lengths.all(), array.mutable_data());
  return array;
}

std::vector<std::string> warnings_of(const Source& source) {
  std::vector<std::string> warnings;
  for (const RecordStore* store : source.stores())
    std::ranges::move(store->take_warnings(), std::back_inserter(warnings));
  return warnings;
}

std::vector<uint64_t> counts_of(const Source& source) {
  const RecordSource& records = records_of(source);
  return result_without_gil([&](const Poll& poll) {
    std::vector<uint64_t> counts(records.files(poll).size());
    for (size_t i = 0; i < counts.size(); ++i) counts[i] = records.counts(poll).records(i);
    return counts;
  });
}

py::list files_of(const Source& source) {
  constexpr std::array kNames{"none", "gzip", "zlib", "bzip2", "xz", "zstd"};
  const FileSet* files =
      result_without_gil([&](const Poll& poll) { return &records_of(source).files(poll); });
  py::list found;
  for (const RecordFile* file : files->all()) {
    found.append(
        py::make_tuple(file->storage().size(), kNames[static_cast<size_t>(file->compression())]));
  }
  return found;
}

// A hash of the files' sizes and ends, which stay the same when the files move. States hold it.
uint64_t fingerprint_of(const Source& source) {
  const RecordSource& records = records_of(source);
  return result_without_gil([&](const Poll& poll) {
    uint64_t hash = 0;
    for (const RecordFile* file : records.files(poll).all()) {
      hash = derive(derive(hash, file->stored_bytes()), file->fingerprint());
    }
    return hash;
  });
}

py::list damage_of(const Source& source) {
  const RecordSource& records = records_of(source);
  py::list spans;
  for (const auto& [file, span] :
       result_without_gil([&](const Poll& poll) { return records.damage(poll); })) {
    spans.append(py::make_tuple(py::bytes(file), span.offset, span.size, span.problem));
  }
  return spans;
}

py::list glimpses_to_python(const std::vector<Glimpses>& records) {
  py::list found;
  for (const Glimpses& record : records) {
    py::dict features;
    for (const auto& [key, own] : record)
      features[py::bytes(key)] = py::make_tuple(name_of(own.kind), own.count, py::bytes(own.head));
    found.append(features);
  }
  return found;
}

py::list glimpse(const Source& source, size_t count) {
  const RecordSource& records = records_of(source);
  return glimpses_to_python(result_without_gil(
      [&](const Poll& poll) { return glimpse_records(records.files(poll)[0], count, poll); }));
}

py::list sampled_glimpses(const Source& source, uint64_t samples) {
  const RecordSource& records = records_of(source);
  return glimpses_to_python(result_without_gil(
      [&](const Poll& poll) { return glimpse_sample(records.files(poll).all(), samples, poll); }));
}

// The start of the first file, after decompression.
py::bytes first_bytes(const Source& source, size_t size) {
  const RecordSource& records = records_of(source);
  return result_without_gil([&](const Poll& poll) {
    const RecordFile& file = records.files(poll)[0];
    std::vector<uint8_t> start(size);
    size_t filled = 0;
    try {
      const std::unique_ptr<ByteStream> stream = file.stream(0, UINT64_MAX, poll);
      for (size_t got = 1; got != 0 && filled < size; filled += got)
        got = stream->read(std::span(start).subspan(filled));
    } catch (const Fault& fault) {
      throw fault.at({file.name()});
    }
    return std::string(as_text(start).substr(0, filled));
  });
}

// One run of check_records(), whose progress another thread may read.
struct Check {
  std::atomic<uint64_t> bytes_read{0};

  py::tuple run(const Source& source) {
    const RecordSource& records = records_of(source);
    const CheckResult result = result_without_gil(
        [&](const Poll& poll) { return check_records(records, bytes_read, poll); });
    py::list faults;
    for (const DataError& fault : result.faults) faults.append(to_python(fault));
    return py::make_tuple(result.sound_records, faults);
  }
};

void bind_shared_values(py::module_& module) {
  py::class_<SharedValues>(module, "SharedValues", py::buffer_protocol())
      .def(py::init([](const std::vector<std::string_view>& texts) {
        return std::make_unique<SharedValues>(texts, DType::kBytes);
      }))
      .def(py::init([](const py::array_t<uint8_t, py::array::c_style>& packed,
                       std::string_view dtype) {
        const std::array texts{as_text(Bytes(packed.data(), static_cast<size_t>(packed.size())))};
        return std::make_unique<SharedValues>(texts, dtype_named(dtype));
      }))
      .def_property_readonly("number", &SharedValues::number)
      .def_buffer([](const SharedValues& self) {
        return py::buffer_info(self.values().bytes().data(), std::ssize(self.values().bytes()));
      });
}

}  // namespace

void bind_reader(py::module_& module) {
  using Shared = std::shared_ptr<Source>;
  py::class_<Source, Shared>(module, "Source")
      .def(py::init([](std::string_view plan, const std::vector<Shared>& inputs) -> Shared {
        return make_source(PlanNode::root(plan),
                           std::vector<SharedSource>(inputs.begin(), inputs.end()));
      }))
      .def("rows",
           [](const Source& self) {
             return result_without_gil([&](const Poll& poll) { return self.rows(poll); });
           })
      .def("counted", &Source::counted)
      .def("files", files_of)
      .def("counts", counts_of)
      .def("fingerprint", fingerprint_of)
      .def("damage", damage_of)
      .def("glimpse", glimpse)
      .def("glimpse_sample", sampled_glimpses)
      .def("first_bytes", first_bytes)
      .def("take_warnings", warnings_of)
      .def("progress", [](const Source& self) { return records_of(self).progress(); })
      .def("survey", [](const Source& self, uint64_t samples) {
        const RecordSource& records = records_of(self);
        return to_python(result_without_gil([&](const Poll& poll) {
          return survey_records(records.files(poll).all(), samples, poll);
        }));
      });

  py::class_<Reader, std::shared_ptr<Reader>>(module, "Reader")
      .def(py::init([](std::string_view plan, const std::vector<Shared>& sources,
                       const std::vector<std::string>& features) {
             return std::make_shared<Reader>(
                 PlanNode::root(plan), std::vector<SharedSource>(sources.begin(), sources.end()),
                 features);
           }),
           py::arg("plan"), py::arg("sources"), py::arg("features") = py::tuple())
      .def("counted", &Reader::counted)
      .def("expect_batch_fits", &Reader::expect_batch_fits)
      .def("expect_batches_fit",
           [](const Reader& self, uint64_t batch_size, uint64_t world) {
             without_gil(
                 [&](const Poll& poll) { expect_batches_fit(self, batch_size, world, poll); });
           })
      .def("lengths", lengths_of)
      .def("gather", gather);

  py::class_<Check>(module, "Check")
      .def(py::init())
      .def("run", &Check::run)
      .def("bytes_read", [](const Check& self) { return self.bytes_read.load(); });
  module.def("most_batch_bytes", most_batch_bytes);
  bind_shared_values(module);
}

}  // namespace fastread
