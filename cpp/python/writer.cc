// The native half of fr.Writer.
#include <cerrno>
#include <memory>
#include <system_error>
#include <utility>

#include "python/bindings.h"
#include "python/gil.h"
#include "python/written_values.h"
#include "writing/record_writer.h"

namespace py = pybind11;

namespace fastread {
namespace {

writing::Compression compression_named(std::string_view name) {
  if (name == "gzip") return writing::Compression::kGzip;
  return name == "zlib" ? writing::Compression::kZlib : writing::Compression::kNone;
}

// As without_gil(), but a failed system call raises OSError.
template <typename Work>
void write_without_gil(const Work& work) {
  try {
    without_gil(work);
  } catch (const std::system_error& error) {
    errno = error.code().value();
    PyErr_SetFromErrno(PyExc_OSError);
    throw py::error_already_set();
  }
}

// Python's Writer has a lock, and lets only one thread at a time call this.
class PythonWriter {
 public:
  // `place` is the descriptor of one file, or the path of a folder for the shards.
  PythonWriter(const py::object& place, size_t shards, std::string_view compression, size_t threads,
               bool durable, py::object simplify)
      : simplify_(std::move(simplify)) {
    const bool is_folder = py::isinstance<py::bytes>(place);
    const std::string folder = is_folder ? place.cast<std::string>() : "";
    const int descriptor = is_folder ? -1 : place.cast<int>();
    write_without_gil([&](const Poll&) {
      records_ = std::make_unique<writing::RecordWriter>(
          is_folder ? writing::OutputFiles(folder, shards, durable)
                    : writing::OutputFiles(descriptor, durable),
          compression_named(compression), threads);
    });
  }

  bool is_broken() const { return records_->is_broken(); }

  void write(py::handle record) {
    PyObject* object = record.ptr();
    if (PyBytes_Check(object)) return write_payload(py::reinterpret_borrow<py::bytes>(record));
    if (PyByteArray_Check(object) || PyMemoryView_Check(object)) {
      // Another thread could change these between the checksum and the write.
      const auto copy = py::reinterpret_steal<py::bytes>(PyBytes_FromObject(object));
      if (!copy) throw py::error_already_set();
      return write_payload(copy);
    }
    WrittenValues values(simplify_);
    std::vector<writing::NamedValues> features = values.record(record);
    const Bytes frame = records_->encode(features);
    add(frame.size(), [&](const Poll& poll) { records_->add_frame(frame, poll); });
  }

  void write_batch(const py::dict& named) {
    WrittenValues values(simplify_);
    std::vector<writing::BatchColumn> columns;
    for (const auto [key, column] : named)
      columns.push_back(values.column(key.cast<std::string>(), column));
    write_without_gil([&](const Poll& poll) { records_->add_batch(columns, poll); });
  }

  void finish() {
    write_without_gil([&](const Poll& poll) { records_->finish(poll); });
  }

 private:
  void write_payload(const py::bytes& record) {
    const Bytes payload = as_bytes(std::string_view(record));
    add(payload.size(), [&](const Poll& poll) { records_->add_payload(payload, poll); });
  }

  // Releasing the GIL would cost more than buffering a record does.
  template <typename Add>
  void add(size_t bytes, const Add& work) {
    if (records_->has_room(bytes)) return work(never_interrupt);
    write_without_gil(work);
  }

  py::object simplify_;
  std::unique_ptr<writing::RecordWriter> records_;
};

}  // namespace

void bind_writer(py::module_& module) {
  py::class_<PythonWriter>(module, "RecordWriter")
      .def(py::init<const py::object&, size_t, std::string_view, size_t, bool, py::object>())
      .def("is_broken", &PythonWriter::is_broken)
      .def("write", &PythonWriter::write)
      .def("write_batch", &PythonWriter::write_batch)
      .def("finish", &PythonWriter::finish);
}

}  // namespace fastread
