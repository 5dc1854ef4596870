#include "columns/array_header.h"

#include <utility>

#include "base/varint.h"
#include "values/stored_array.h"

namespace fastread {
namespace {

// A TensorProto as tf.io.serialize_tensor writes it: a dtype, a shape, and all the rest as content.
bool is_serialized_tensor(Bytes bytes) {
  if (bytes.size() < 8 || bytes[0] != 0x08 || bytes[2] != 0x12) return false;
  const size_t content = 4 + size_t{bytes[3]};
  if (content + 2 >= bytes.size() || bytes[content] != 0x22 || (content > 4 && bytes[4] != 0x12))
    return false;
  const uint8_t* const end = bytes.data() + bytes.size();
  uint64_t length = 0;
  const uint8_t* const values = read_varint(&bytes[content + 1], end, length);
  return values != nullptr && std::cmp_equal(length, end - values);
}

}  // namespace

ArrayHeader array_header(Bytes bytes) {
  const std::string_view text = as_text(bytes);
  if (text.size() < 8) return {};
  if (text.starts_with(kNpyMagic)) return {"a NumPy .npy file", true};
  if (text.starts_with("RIFF") && text.substr(8).starts_with("WAVE")) return {"a WAV file"};
  if (text.starts_with(std::string_view("fLaC\0\0\0\x22", 8))) return {"a FLAC file"};
  if (text.starts_with("\x89HDF\r\n\x1a\n")) return {"an HDF5 file"};
  if (text.starts_with("PK\3\4") && text[5] == 0 && text[4] >= 10 && text[4] <= 63)
    return {"a ZIP file, such as NumPy's .npz"};
  if (is_serialized_tensor(bytes)) return {"a serialized TensorFlow tensor", true};
  return {};
}

}  // namespace fastread
