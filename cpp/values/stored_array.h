// An array that is stored with its type and shape: a .npy file, or a serialized TensorFlow tensor.
#pragma once

#include <array>
#include <string>

#include "base/bytes.h"
#include "base/dtype.h"

namespace fastread {

// A view of the stored bytes, which must outlive it. Any thread may read one.
struct StoredArray {
  static constexpr size_t kMostDims = 32;

  enum class Layout : uint8_t {
    kRowMajor,
    kColumnMajor,
    kTypedField,  // `data` is a TensorProto, whose values are in the repeated field for its dtype.
  };

  DType dtype = DType::kUint8;
  Layout layout = Layout::kRowMajor;
  bool big_endian = false;
  Bytes data;
  size_t elements = 1;

  std::span<const int64_t> shape() const { return {dims_.data(), rank_}; }
  // Throws a Fault for a shape that no array can have.
  void add_dimension(uint64_t size);

  // Whether `data` is the elements as a batch holds them.
  bool is_plain() const { return layout == Layout::kRowMajor && !big_endian; }
  // Writes the first `count` elements in row-major order, as little-endian numbers or as views of
  // strings. `count` is at most `elements`. A malformed typed field throws a Fault.
  void unpack(size_t count, uint8_t* out) const;

 private:
  std::array<int64_t, kMostDims> dims_ = {};
  size_t rank_ = 0;
};

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

// Each checks that the array has all its elements, and otherwise throws a Fault.
StoredArray parse_npy(Bytes bytes);
StoredArray parse_tensor_proto(Bytes bytes);
inline StoredArray parse_array(Bytes bytes) {
  return as_text(bytes).starts_with(kNpyMagic) ? parse_npy(bytes) : parse_tensor_proto(bytes);
}

// StoredArray::unpack() for Layout::kTypedField.
void unpack_typed_field(const StoredArray& array, size_t count, uint8_t* out);

}  // namespace fastread
