// Lending memory through DLPack, in capsules whose deleters need neither the GIL nor CUDA.
#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <memory>
#include <utility>
#include <vector>

#include "base/fork.h"
#include "python/bindings.h"

namespace py = pybind11;

namespace fastread {
namespace {

// DLPack's DLManagedTensor, whose layout is fixed.
struct ManagedTensor {
  void* data;
  int32_t device_type;
  int32_t device_id;
  int32_t ndim;
  uint8_t type_code;
  uint8_t type_bits;
  uint16_t type_lanes;
  int64_t* shape;
  int64_t* strides;
  uint64_t byte_offset;
  void* owner;
  void (*deleter)(ManagedTensor*);
};

// Two numbers of DLPack's: a device's type and id, or an element's type code and bits.
using Codes = std::pair<int, int>;
constexpr Codes kHostDevice{1, 0};
constexpr Codes kByteType{1, 8};

// The numbers of the loans that have ended. Guarded by global_mutex(), and never destroyed, since
// a borrower may let go during exit.
std::vector<uint64_t>& ended_loans() {
  static auto* const numbers = new std::vector<uint64_t>;
  return *numbers;
}

// Stands for memory that Python keeps alive. It ends when Python and all its capsules let go of it.
class Loan {
 public:
  explicit Loan(uint64_t number) : number_(number) {}
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() {
    const std::scoped_lock lock(global_mutex());
    ended_loans().push_back(number_);
  }

 private:
  uint64_t number_;
};

// A dense array in C order. `loan` may be null.
py::capsule capsule_of(std::shared_ptr<Loan> loan, void* data, std::vector<int64_t> shape,
                       Codes type, Codes device) {
  struct Owner {
    std::shared_ptr<Loan> loan;
    std::vector<int64_t> shape;
    std::vector<int64_t> strides = std::vector<int64_t>(shape.size(), 1);
    ManagedTensor tensor = {};
  };
  auto owner = std::make_unique<Owner>(Owner{std::move(loan), std::move(shape)});
  for (size_t axis = owner->shape.size(); axis > 1; --axis)
    owner->strides[axis - 2] = owner->strides[axis - 1] * owner->shape[axis - 1];
  owner->tensor = {data,
                   device.first,
                   device.second,
                   static_cast<int32_t>(owner->shape.size()),
                   static_cast<uint8_t>(type.first),
                   static_cast<uint8_t>(type.second),
                   1,
                   owner->shape.data(),
                   owner->strides.data(),
                   0,
                   owner.get(),
                   [](ManagedTensor* tensor) { delete static_cast<Owner*>(tensor->owner); }};
  // A consumer renames the capsule, and then calls the deleter itself.
  py::capsule capsule(&owner->tensor, "dltensor", [](PyObject* self) {
    if (PyCapsule_IsValid(self, "dltensor") == 0) return;
    auto* tensor = static_cast<ManagedTensor*>(PyCapsule_GetPointer(self, "dltensor"));
    tensor->deleter(tensor);
  });
  std::ignore = owner.release();
  return capsule;
}

// A view of bytes that it does not own. With NumPy's own capsules, each of DALI's threads would
// wait for the GIL to let go of each file.
struct BorrowedBytes {
  void* data;
  int64_t size;
};

py::list borrow_bytes(const py::list& rows) {
  py::list views;
  for (const py::handle row : rows) {
    for (const py::handle item : row) {
      auto array = item.cast<py::array>();
      views.append(BorrowedBytes{array.mutable_data(), array.nbytes()});
    }
  }
  return views;
}

}  // namespace

void bind_dlpack(py::module_& module) {
  py::class_<Loan, std::shared_ptr<Loan>>(module, "Loan")
      .def(py::init<uint64_t>())
      .def("capsule", [](std::shared_ptr<Loan> self, uintptr_t address, std::vector<int64_t> shape,
                         Codes type, Codes device) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr): DALI gives an address as a number.
        return capsule_of(std::move(self), reinterpret_cast<void*>(address), std::move(shape), type,
                          device);
      });
  module.def("take_ended_loans", [] {
    const std::scoped_lock lock(global_mutex());
    return std::exchange(ended_loans(), {});
  });
  py::class_<BorrowedBytes>(module, "BorrowedBytes")
      .def("__dlpack__",
           [](BorrowedBytes self, const py::args& /*unused*/, const py::kwargs& /*unused*/) {
             return capsule_of(nullptr, self.data, {self.size}, kByteType, kHostDevice);
           })
      .def("__dlpack_device__", [](BorrowedBytes /*self*/) { return kHostDevice; });
  module.def("borrow_bytes", borrow_bytes);
}

}  // namespace fastread
