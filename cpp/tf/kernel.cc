#include "tf/kernel.h"

#include <array>
#include <cstdio>

#include "base/error.h"
#include "base/redact.h"

namespace fastread::tf {
namespace {

int tf_dtype(DType dtype) {
  // TF_DataType, in the order of DType.
  constexpr std::array kNumbers{10, 6, 4, 5, 17, 3, 22, 9, 23, 19, 1, 2, 14, 7, 7};
  return kNumbers[static_cast<size_t>(dtype)];
}

// Hands the tensor's buffer to TensorFlow with no copy. TensorFlow frees it, on any thread.
OwnedTensor move_to_tensorflow(Tensor& tensor) {
  const size_t size = tensor.elements() * size_of(tensor.dtype);
  Buffer* buffer = tensor.buffer.release();
  return OwnedTensor(api().NewTensor(
      tf_dtype(tensor.dtype), tensor.shape.data(), static_cast<int>(tensor.shape.size()),
      buffer->data(), size,
      [](void* /*data*/, size_t /*size*/, void* owner) {
        std::default_delete<Buffer>()(static_cast<Buffer*>(owner));
      },
      buffer));
}

}  // namespace

int64_t Attributes::integer(const char* name) const {
  const OwnedStatus status;
  int64_t value = 0;
  api().OpKernelConstruction_GetAttrInt64(construction_, name, &value, status.get());
  status.check();
  return value;
}

std::string Attributes::text(const char* name) const {
  const OwnedStatus status;
  int32_t list_size = 0;
  int32_t size = 0;
  api().OpKernelConstruction_GetAttrSize(construction_, name, &list_size, &size, status.get());
  status.check();
  std::string value(static_cast<size_t>(size), '\0');
  api().OpKernelConstruction_GetAttrString(construction_, name, value.data(), value.size(),
                                           status.get());
  status.check();
  return value;
}

std::vector<int64_t> Input::shape() const {
  std::vector<int64_t> shape(static_cast<size_t>(api().NumDims(tensor_.get())));
  for (int dim = 0; int64_t& size : shape) size = api().Dim(tensor_.get(), dim++);
  return shape;
}

std::string_view Input::text(size_t element) const {
  const auto* text = reinterpret_cast<const String*>(data() + element * kStringSize);
  return {api().StringGetDataPointer(text), api().StringGetSize(text)};
}

Input Call::input_tensor(int index) const {
  const OwnedStatus status;
  TensorHandle* handle = nullptr;
  api().GetInput(context_, index, &handle, status.get());
  OwnedTensor tensor(handle);
  status.check();
  return Input(std::move(tensor));
}

uint64_t Call::input(int index) const {
  const Input tensor = input_tensor(index);
  const int64_t value = tensor.size() == 1 ? load<int64_t>(tensor.data()) : -1;
  if (value < 0) throw std::invalid_argument("expected one number that is not negative");
  return static_cast<uint64_t>(value);
}

void Call::set_output(uint64_t value, int index) const {
  store(allocate_output(index, tf_dtype(DType::kInt64), {}, sizeof value), value);
}

void Call::set_output(int index, std::span<const int64_t> shape,
                      std::span<const std::string_view> texts) const {
  uint8_t* out = allocate_output(index, kStringType, shape, texts.size() * kStringSize);
  for (const std::string_view text : texts) {
    api().StringCopy(reinterpret_cast<String*>(out), text.data(), text.size());
    out += kStringSize;
  }
}

uint8_t* Call::allocate_output(int index, int dtype, std::span<const int64_t> shape,
                               size_t bytes) const {
  const OwnedStatus status;
  const OwnedTensor tensor(api().AllocateOutput(
      context_, index, dtype, shape.data(), static_cast<int>(shape.size()), bytes, status.get()));
  status.check();
  return static_cast<uint8_t*>(api().TensorData(tensor.get()));
}

void Call::lend_output(uint64_t* number, void* owner, void (*release)(void*, size_t, void*)) const {
  const OwnedTensor tensor(
      api().NewTensor(tf_dtype(DType::kInt64), nullptr, 0, number, sizeof *number, release, owner));
  const OwnedStatus status;
  api().SetOutput(context_, 0, tensor.get(), status.get());
  status.check();
}

void Call::set_outputs(Outputs batch) const {
  const auto mismatch = [] {
    return std::invalid_argument("the op's dtypes do not match its plan");
  };
  if (outputs() != batch.tensors.size()) throw mismatch();
  const OwnedStatus status;
  int index = 0;
  for (Tensor& tensor : batch.tensors) {
    if (api().ExpectedOutputDataType(context_, index) != tf_dtype(tensor.dtype)) throw mismatch();
    if (is_string(tensor.dtype)) {
      set_output(index, tensor.shape, {tensor.data<std::string_view>(), tensor.elements()});
    } else {
      api().SetOutput(context_, index, move_to_tensorflow(tensor).get(), status.get());
      status.check();
    }
    ++index;
  }
}

void register_at_load(void (*register_ops)()) noexcept {
  try {
    register_ops();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "fastread could not register its TensorFlow ops: %s\n", error.what());
  }
}

OwnedStatus current_failure() {
  OwnedStatus status;
  const auto set = [&](Code code, const char* message) {
    api().SetStatus(status.get(), code, redacted_text(message).c_str());
  };
  try {
    throw;
  } catch (const EndOfData& end) {
    set(Code::kOutOfRange, end.what());
  } catch (const DataError& error) {
    // The codes that tf.io.parse_example and TFRecordDataset give.
    set(error.place().key ? Code::kInvalidArgument : Code::kDataLoss, error.what());
  } catch (const std::invalid_argument& error) {
    set(Code::kInvalidArgument, error.what());
  } catch (const std::bad_alloc& error) {
    set(Code::kResourceExhausted, memory_message(error).c_str());
  } catch (const std::exception& error) {
    set(Code::kInternal, error.what());
  }
  return status;
}

void register_op(const OpSignature& op, void* (*create)(Construction*),
                 void (*compute)(void*, Context*), void (*destroy)(void*)) {
  OpBuilder* builder = api().NewOpDefinitionBuilder(op.name);
  for (const char* attribute : op.attributes) api().OpDefinitionBuilderAddAttr(builder, attribute);
  for (const char* input : op.inputs) api().OpDefinitionBuilderAddInput(builder, input);
  for (const char* output : op.outputs) api().OpDefinitionBuilderAddOutput(builder, output);
  // TensorFlow 2.16 makes the op stateful whatever is passed here.
  if (op.stateful) api().OpDefinitionBuilderSetIsStateful(builder, true);
  api().OpDefinitionBuilderSetShapeInferenceFunction(builder,
                                                     api().ShapeInferenceContextSetUnknownShape);
  const OwnedStatus status;
  api().RegisterOpDefinition(builder, status.get());
  status.check();
  api().RegisterKernelBuilder(
      op.name, api().NewKernelBuilder(op.name, "CPU", create, compute, destroy), status.get());
  status.check();
}

}  // namespace fastread::tf
