#include "values/stored_array.h"

#include <algorithm>

#include "base/error.h"

namespace fastread {
namespace {

// So large that no record backs it, and so small that its size in bytes cannot overflow.
constexpr uint64_t kMostElements = uint64_t{1} << 48;

template <typename Word>
Word with_bytes_reversed(Word word) {
  if constexpr (sizeof word == 8) return __builtin_bswap64(word);
  if constexpr (sizeof word == 4)
    return static_cast<Word>(__builtin_bswap32(static_cast<uint32_t>(word)));
  if constexpr (sizeof word == 2)
    return static_cast<Word>(__builtin_bswap16(static_cast<uint16_t>(word)));
  return word;
}

template <typename Word>
void transpose(const StoredArray& array, size_t count, uint8_t* out) {
  const std::span shape = array.shape();
  std::array<size_t, StoredArray::kMostDims> strides{1};
  std::array<int64_t, StoredArray::kMostDims> index{};
  for (size_t axis = 1; axis < shape.size(); ++axis)
    strides[axis] = strides[axis - 1] * static_cast<size_t>(shape[axis - 1]);
  for (size_t i = 0, from = 0; i < count; ++i) {
    store(out + i * sizeof(Word), load<Word>(array.data.data() + from * sizeof(Word)));
    for (size_t axis = shape.size(); axis-- > 0;) {
      from += strides[axis];
      if (++index[axis] < shape[axis]) break;
      from -= strides[axis] * static_cast<size_t>(shape[axis]);
      index[axis] = 0;
    }
  }
}

template <typename Word>
void unpack_words(const StoredArray& array, size_t count, uint8_t* out) {
  if (array.layout == StoredArray::Layout::kColumnMajor) {
    transpose<Word>(array, count, out);
  } else {
    copy_bytes(array.data.first(count * sizeof(Word)), out);
  }
  if (!array.big_endian) return;
  for (size_t at = 0; at < count * sizeof(Word); at += sizeof(Word))
    store(out + at, with_bytes_reversed(load<Word>(out + at)));
}

}  // namespace

void StoredArray::add_dimension(uint64_t size) {
  if (rank_ == kMostDims)
    throw Fault(concat("has over ", kMostDims, " dimensions; store the array with fewer"));
  if (size > kMostElements || __builtin_mul_overflow(elements, size, &elements) ||
      elements > kMostElements)
    throw Fault("has a negative or impossibly large shape; write the array again");
  dims_[rank_++] = static_cast<int64_t>(size);
}

void StoredArray::unpack(size_t count, uint8_t* out) const {
  if (layout == Layout::kTypedField) return unpack_typed_field(*this, count, out);
  switch (size_of(dtype)) {
    case 1:
      return unpack_words<uint8_t>(*this, count, out);
    case 2:
      return unpack_words<uint16_t>(*this, count, out);
    case 4:
      return unpack_words<uint32_t>(*this, count, out);
    default:
      return unpack_words<uint64_t>(*this, count, out);
  }
}

}  // namespace fastread
