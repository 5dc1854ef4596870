// Building a table over the memory of Python's objects.
#include "table/table.h"

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <deque>
#include <utility>

#include "base/error.h"
#include "base/fork.h"
#include "python/bindings.h"
#include "python/gil.h"
#include "table/arrow_columns.h"
#include "table/plain_columns.h"
#include "table/samples.h"

namespace py = pybind11;

namespace fastread {
namespace {

// What a table has borrowed. Giving it back needs the GIL, or runs other libraries' callbacks that
// may take the GIL.
struct Borrowed {
  std::vector<py::object> arrays;
  std::deque<Released<ArrowArray>> chunks;
  ProcessMark borrower;
  Borrowed* next_to_return = nullptr;
};

// Any thread may drop a table, and the engine's threads must never wait for the GIL. So a dropped
// table only lists what it has borrowed, for Python's main thread to give back.
std::atomic<Borrowed*> first_to_return{nullptr};
bool interpreter_exits = false;  // Guarded by global_mutex().

int give_back_borrowed(void* /*argument*/) {
  for (Borrowed* next = first_to_return.exchange(nullptr); next != nullptr;) {
    Borrowed* const borrowed = std::exchange(next, next->next_to_return);
    // An Arrow library's callbacks may need threads or locks that a forked child does not have.
    if (!borrowed->borrower.inherited()) std::default_delete<Borrowed>()(borrowed);
  }
  return 0;
}

void give_back_soon(Borrowed* borrowed) {
  const std::scoped_lock lock(global_mutex());
  Borrowed* first = first_to_return.load();
  do borrowed->next_to_return = first;
  while (!first_to_return.compare_exchange_weak(first, borrowed));
  // If Python's queue is full, the next table that is made gives these back.
  if (first == nullptr && !interpreter_exits) Py_AddPendingCall(give_back_borrowed, nullptr);
}

template <typename Struct>
Struct& in_capsule(const py::handle& capsule, const char* name) {
  auto* const found = static_cast<Struct*>(PyCapsule_GetPointer(capsule.ptr(), name));
  if (found == nullptr) throw py::error_already_set();
  if (found->release == nullptr)
    throw py::value_error("the Arrow data has been read already; make it again");
  return *found;
}

// The memory from an array's lowest byte to its highest.
Bytes extent_of(const py::array& array) {
  if (array.size() == 0) return {};
  const auto* lowest = static_cast<const uint8_t*>(array.data());
  py::ssize_t size = array.itemsize();
  for (py::ssize_t axis = 0; axis < array.ndim(); ++axis) {
    const py::ssize_t reach = array.strides(axis) * (array.shape(axis) - 1);
    lowest += std::min<py::ssize_t>(reach, 0);
    size += std::abs(reach);
  }
  return {lowest, static_cast<size_t>(size)};
}

class TableBuilder {
 public:
  TableBuilder()
      : borrowed_(table_->keep(std::shared_ptr<Borrowed>(new Borrowed(), give_back_soon))) {
    give_back_borrowed(nullptr);
  }

  void add_arrays(std::string_view plan, const std::vector<py::array>& arrays) {
    std::vector<Bytes> buffers;
    for (const py::array& array : arrays) {
      borrowed_.arrays.push_back(array);
      buffers.push_back(extent_of(array));
    }
    for (const PlanNode& column : PlanNode::root(plan).nodes("columns"))
      add_plain_column(*table_, column, buffers);
  }

  void add_stream(const py::handle& capsule, const std::optional<std::string>& name) {
    Released stream(in_capsule<ArrowArrayStream>(capsule, "arrow_array_stream"));
    const auto check = [&](int code) {
      if (code == 0) return;
      const char* const said = stream.get_last_error(&stream);
      throw py::value_error(concat("the Arrow stream has failed: ",
                                   printable(said != nullptr ? said : system_message(code))));
    };
    Released<ArrowSchema> schema;
    std::vector<const ArrowArray*> chunks;
    // A stream that decodes files may wait for threads of its own that take the GIL.
    without_gil([&](const Poll& poll) {
      check(or_sleep_at_exit([&] { return stream.get_schema(&stream, &schema); }));
      for (;; poll()) {
        ArrowArray& chunk = borrowed_.chunks.emplace_back();
        check(or_sleep_at_exit([&] { return stream.get_next(&stream, &chunk); }));
        if (chunk.release == nullptr) break;
        chunks.push_back(&chunk);
      }
      add_arrow_columns(*table_, schema, chunks, name);
    });
  }

  void add_chunk(const py::handle& type, const py::handle& array,
                 const std::optional<std::string>& name) {
    const ArrowSchema& schema = in_capsule<ArrowSchema>(type, "arrow_schema");
    const ArrowArray* chunk =
        &borrowed_.chunks.emplace_back(in_capsule<ArrowArray>(array, "arrow_array"));
    add_arrow_columns(*table_, schema, {&chunk, 1}, name);
  }

  py::list columns() const {
    py::list columns;
    for (const StoredColumn& column : table_->columns()) {
      columns.append(py::make_tuple(py::bytes(column.name), name_of(column.dtype), column.shape,
                                    column.problem, column.is_struct));
    }
    return columns;
  }

  const std::shared_ptr<Table>& table() const { return table_; }

 private:
  std::shared_ptr<Table> table_ = std::make_shared<Table>();
  Borrowed& borrowed_;
};

}  // namespace

void bind_table(py::module_& module) {
  py::module_::import("atexit").attr("register")(py::cpp_function([] {
    const std::scoped_lock lock(global_mutex());
    interpreter_exits = true;
  }));
  py::class_<TableBuilder>(module, "Table")
      .def(py::init())
      .def("add_arrays", &TableBuilder::add_arrays)
      .def("add_stream", &TableBuilder::add_stream)
      .def("add_chunk", &TableBuilder::add_chunk)
      .def("pick",
           [](const TableBuilder& self, const py::array_t<uint64_t, py::array::c_style>& rows) {
             self.table()->pick({rows.data(), rows.data() + rows.size()});
           })
      .def("publish", [](const TableBuilder& self,
                         std::string name) { Table::publish(self.table(), std::move(name)); })
      .def("columns", &TableBuilder::columns)
      .def("fingerprint", [](const TableBuilder& self) {
        return result_without_gil([&](const Poll&) { return table_fingerprint(*self.table()); });
      });
}

}  // namespace fastread
