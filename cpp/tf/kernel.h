// Writing a TensorFlow op as a C++ class, with exceptions for errors.
#pragma once

#include <initializer_list>
#include <stdexcept>
#include <string>

#include "pipeline/batch.h"
#include "tf/c_api.h"

namespace fastread::tf {

// Thrown by a kernel to end a dataset.
struct EndOfData : std::runtime_error {
  EndOfData() : std::runtime_error("End of sequence") {}
};

class Attributes {
 public:
  explicit Attributes(Construction* construction) : construction_(construction) {}
  int64_t integer(const char* name) const;
  std::string text(const char* name) const;

 private:
  Construction* construction_;
};

// One run of a kernel.
class Call {
 public:
  explicit Call(Context* context) : context_(context) {}
  // An int64 input that holds one number, which is not negative.
  uint64_t input(int index) const;
  void set_output(uint64_t value) const;
  // Numeric tensors hand their buffers to TensorFlow, with no copy.
  void set_outputs(Batch batch) const;

 private:
  Context* context_;
};

struct OpSignature {
  const char* name;
  std::initializer_list<const char*> attributes;
  std::initializer_list<const char*> inputs;
  const char* output;
  bool stateful;
};

void register_op(const OpSignature& op, void* (*create)(Construction*),
                 void (*compute)(void*, Context*), void (*destroy)(void*));

// The status for the exception being handled.
Outcome current_failure();

// Kernel is made from Attributes, and has a thread-safe compute(const Call&).
template <typename Kernel>
void register_op(const OpSignature& op) {
  register_op(
      op,
      [](Construction* construction) -> void* {
        try {
          return std::make_unique<Kernel>(Attributes(construction)).release();
        } catch (...) {
          api().OpKernelConstruction_Failure(construction, current_failure().get());
          return nullptr;
        }
      },
      [](void* kernel, Context* context) {
        try {
          static_cast<const Kernel*>(kernel)->compute(Call(context));
        } catch (...) {
          api().OpKernelContext_Failure(context, current_failure().get());
        }
      },
      [](void* kernel) { std::default_delete<Kernel>()(static_cast<Kernel*>(kernel)); });
}

}  // namespace fastread::tf
