// TensorFlow's TensorProto message, as tf.io.parse_tensor reads it.
#include <algorithm>

#include "base/error.h"
#include "values/stored_array.h"
#include "values/wire.h"

namespace fastread {
namespace {

constexpr uint32_t kDTypeField = 1;
constexpr uint32_t kShapeField = 2;
constexpr uint32_t kContentField = 4;
constexpr uint32_t kDimField = 2;  // This and the next are of a TensorShapeProto.
constexpr uint32_t kUnknownRankField = 3;
constexpr uint32_t kSizeField = 1;  // Of a dimension.

// A few bytes of a typed field can stand for any number of elements.
constexpr size_t kMostFilledBytes = 1024 * kMiB;

struct TensorType {
  uint64_t number;  // In TensorFlow's DataType.
  DType dtype;
  uint32_t field;  // The repeated field that may hold the values.
  WireType item;   // How one value of that field is encoded.
};

constexpr auto kTensorTypes = std::to_array<TensorType>({
    {1, DType::kFloat32, 5, WireType::kFixed32},
    {2, DType::kFloat64, 6, WireType::kFixed64},
    {3, DType::kInt32, 7, WireType::kVarint},
    {4, DType::kUint8, 7, WireType::kVarint},
    {5, DType::kInt16, 7, WireType::kVarint},
    {6, DType::kInt8, 7, WireType::kVarint},
    {7, DType::kBytes, 8, WireType::kDelimited},
    {9, DType::kInt64, 10, WireType::kVarint},
    {10, DType::kBool, 11, WireType::kVarint},
    {14, DType::kBfloat16, 13, WireType::kVarint},
    {17, DType::kUint16, 7, WireType::kVarint},
    {19, DType::kFloat16, 13, WireType::kVarint},
    {22, DType::kUint32, 16, WireType::kVarint},
    {23, DType::kUint64, 17, WireType::kVarint},
});

[[noreturn]] void throw_not_an_array() {
  throw Fault(
      "is neither a .npy file nor a whole serialized tensor; check the key, or read bare numbers "
      "with Raw()");
}

Field take_tensor_field(Bytes& message) {
  try {
    return take_field(message);
  } catch (const Fault&) {
    throw_not_an_array();
  }
}

uint64_t take_tensor_varint(Bytes& bytes) {
  uint64_t number = 0;
  const uint8_t* next = read_varint(bytes.data(), bytes.data() + bytes.size(), number);
  if (next == nullptr) throw_not_an_array();
  bytes = bytes.subspan(static_cast<size_t>(next - bytes.data()));
  return number;
}

// The last value of a varint field, which is the one that counts; or 0 if there is none.
uint64_t last_varint(Bytes message, uint32_t number) {
  uint64_t last = 0;
  while (!message.empty()) {
    Field field = take_tensor_field(message);
    if (field.number == number && field.type == WireType::kVarint)
      last = take_tensor_varint(field.value);
  }
  return last;
}

void add_tensor_dimensions(StoredArray& array, Bytes shape) {
  if (last_varint(shape, kUnknownRankField) != 0)
    throw Fault("is a serialized tensor of unknown rank; write it with tf.io.serialize_tensor");
  while (!shape.empty()) {
    if (const Field field = take_tensor_field(shape); field.is_delimited(kDimField))
      array.add_dimension(last_varint(field.value, kSizeField));
  }
}

// Takes one number off a run of them, and writes it as an element.
void take_tensor_number(Bytes& run, const TensorType& type, MutableBytes element) {
  if (type.item != WireType::kVarint) {
    if (read_bytes(run, element) != element.size()) throw_not_an_array();
    return;
  }
  uint64_t number = take_tensor_varint(run);
  if (type.dtype == DType::kBool) number = number != 0 ? 1 : 0;
  std::memcpy(element.data(), &number, element.size());
}

}  // namespace

StoredArray parse_tensor_proto(Bytes bytes) {
  StoredArray array;
  const uint64_t number = last_varint(bytes, kDTypeField);
  if (number == 0) throw_not_an_array();
  const auto* type = std::ranges::find(kTensorTypes, number, &TensorType::number);
  if (type == kTensorTypes.end()) {
    throw Fault(concat("is a serialized tensor of TensorFlow's type number ", number,
                       "; store bools, integers, real numbers or strings"));
  }
  array.dtype = type->dtype;
  for (Bytes rest = bytes; !rest.empty();) {
    const Field field = take_tensor_field(rest);
    if (field.is_delimited(kShapeField)) add_tensor_dimensions(array, field.value);
    if (field.is_delimited(kContentField)) array.data = field.value;
  }

  const size_t needed = array.elements * size_of(array.dtype);
  if (array.data.empty() || needed == 0) {
    if (needed > std::max(kMostFilledBytes, size_of(array.dtype) * bytes.size())) {
      throw Fault(concat("is a serialized tensor of ", bytes.size(), " bytes that claims ",
                         array.elements, " values; write it with tf.io.serialize_tensor"));
    }
    array.layout = StoredArray::Layout::kTypedField;
    array.data = bytes;
  } else if (array.dtype == DType::kBytes) {
    throw Fault("has strings in its tensor_content; write it with tf.io.serialize_tensor");
  } else if (array.data.size() != needed) {
    throw Fault(concat("is a serialized tensor with ", array.data.size(),
                       " bytes of values, but its shape needs ", needed, "; write it again"));
  }
  return array;
}

void unpack_typed_field(const StoredArray& array, size_t count, uint8_t* out) {
  const TensorType& type = *std::ranges::find(kTensorTypes, array.dtype, &TensorType::dtype);
  const size_t size = size_of(array.dtype);
  size_t done = 0;
  for (Bytes rest = array.data; done < count && !rest.empty();) {
    Field field = take_tensor_field(rest);
    if (field.number != type.field) continue;
    if (field.type != WireType::kDelimited && field.type != type.item) continue;
    if (array.dtype == DType::kBytes) {
      store(out + size * done++, as_text(field.value));
      continue;
    }
    while (done < count && !field.value.empty())
      take_tensor_number(field.value, type, {out + size * done++, size});
  }
  // A short list goes on with its last value, and an empty one stands for zeros.
  if (done == 0) std::fill_n(out, count * size, 0);
  for (; done != 0 && done < count; ++done)
    std::memcpy(out + size * done, out + size * (done - 1), size);
}

}  // namespace fastread
