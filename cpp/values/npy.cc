// NumPy's .npy format: a magic string, a version, a Python dict as text, and then the elements.
#include <algorithm>
#include <charconv>
#include <utility>

#include "base/error.h"
#include "values/stored_array.h"

namespace fastread {
namespace {

constexpr size_t kLongestTypeShown = 40;

struct NpyType {
  std::string_view code;
  DType dtype;
};

constexpr auto kNpyTypes = std::to_array<NpyType>({{"f4", DType::kFloat32},
                                                   {"f8", DType::kFloat64},
                                                   {"f2", DType::kFloat16},
                                                   {"i8", DType::kInt64},
                                                   {"i4", DType::kInt32},
                                                   {"i2", DType::kInt16},
                                                   {"i1", DType::kInt8},
                                                   {"u8", DType::kUint64},
                                                   {"u4", DType::kUint32},
                                                   {"u2", DType::kUint16},
                                                   {"u1", DType::kUint8},
                                                   {"b1", DType::kBool}});

[[noreturn]] void throw_bad_npy_header() {
  throw Fault("is a .npy file with a damaged header; save the array again");
}

void set_npy_type(StoredArray& array, std::string_view descr) {
  // NumPy has no code for ml_dtypes' bfloat16, and saves it so. Two plain bytes would be "|V2".
  if (descr == "<V2") {
    array.dtype = DType::kBfloat16;
    return;
  }
  std::string_view code = descr;
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  if (code.starts_with('O')) {
    throw Fault(
        "is a .npy file of pickled Python objects, which are never loaded; save an array of "
        "numbers");
  }
  const auto* type = std::ranges::find(kNpyTypes, code, &NpyType::code);
  if (type == kNpyTypes.end()) {
    throw Fault(concat("is a .npy file of the type ", quote(descr.substr(0, kLongestTypeShown)),
                       "; save bools, integers or floats of up to 64 bits"));
  }
  array.dtype = type->dtype;
  array.big_endian = descr.starts_with('>');
}

// Reads the few Python literals that a header has. Anything else throws a Fault.
class NpyHeader {
 public:
  explicit NpyHeader(std::string_view text) : rest_(text) {}

  StoredArray read() {
    StoredArray array;
    bool has_type = false;
    bool has_order = false;
    bool has_shape = false;
    expect("{");
    read_items("}", [&] {
      const std::string_view key = take_string();
      expect(":");
      if (key == "descr" && !std::exchange(has_type, true)) return read_type(array);
      if (key == "shape" && !std::exchange(has_shape, true)) return read_shape(array);
      if (key != "fortran_order" || std::exchange(has_order, true)) throw_bad_npy_header();
      if (take("False")) return;
      expect("True");
      array.layout = StoredArray::Layout::kColumnMajor;
    });
    skip_spaces();
    if (!has_type || !has_order || !has_shape || !rest_.empty()) throw_bad_npy_header();
    return array;
  }

 private:
  void skip_spaces() {
    while (!rest_.empty() && (rest_[0] == ' ' || rest_[0] == '\n' || rest_[0] == '\t'))
      rest_.remove_prefix(1);
  }

  bool take(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token)) throw_bad_npy_header();
  }

  std::string_view take_string() {
    const bool is_single = take("'");
    if (!is_single) expect("\"");
    const size_t end = rest_.find(is_single ? '\'' : '"');
    if (end == std::string_view::npos) throw_bad_npy_header();
    return std::exchange(rest_, rest_.substr(end + 1)).substr(0, end);
  }

  // Calls `read_item` for each item up to `closer`. The last item may have a comma too.
  template <typename Read>
  void read_items(std::string_view closer, const Read& read_item) {
    while (!take(closer)) {
      read_item();
      if (!take(",")) return expect(closer);
    }
  }

  void read_type(StoredArray& array) {
    if (take("["))
      throw Fault("is a .npy file of a structured type; save each field as an array of its own");
    set_npy_type(array, take_string());
  }

  void read_shape(StoredArray& array) {
    expect("(");
    read_items(")", [&] {
      uint64_t size = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
      if (error != std::errc()) throw_bad_npy_header();
      rest_.remove_prefix(static_cast<size_t>(end - rest_.data()));
      take("L");  // As Python 2 wrote a long.
      array.add_dimension(size);
    });
  }

  std::string_view rest_;
};

}  // namespace

StoredArray parse_npy(Bytes bytes) {
  constexpr size_t kLengthAt = kNpyMagic.size() + 2;
  if (bytes.size() < kLengthAt + sizeof(uint32_t)) throw_bad_npy_header();
  const int major = bytes[kLengthAt - 2];
  const int minor = bytes[kLengthAt - 1];
  if (major < 1 || major > 3 || minor != 0) {
    throw Fault(concat("is a .npy file of version ", major, '.', minor,
                       "; save the array in a version from 1.0 to 3.0"));
  }
  const size_t length =
      major == 1 ? load<uint16_t>(&bytes[kLengthAt]) : load<uint32_t>(&bytes[kLengthAt]);
  bytes = bytes.subspan(kLengthAt + (major == 1 ? sizeof(uint16_t) : sizeof(uint32_t)));
  if (length > bytes.size()) throw_bad_npy_header();

  StoredArray array = NpyHeader(as_text(bytes.first(length))).read();
  array.data = bytes.subspan(length);
  if (const size_t needed = array.elements * size_of(array.dtype); array.data.size() != needed) {
    throw Fault(concat("is a .npy file with ", array.data.size(),
                       " bytes of values, but its shape needs ", needed, "; ",
                       array.data.size() < needed ? "it is cut short, so save the array again"
                                                  : "save one array in each file"));
  }
  return array;
}

}  // namespace fastread
