#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "formats/webdataset/array_files.h"
#include "values/stored_array.h"

namespace fastread {
namespace {

[[noreturn]] void refuse_ten() {
  throw Fault("is a .ten file that is damaged or cut short; write it again");
}

// A chunk is a mark, a size of 8 bytes, and data that is padded to a multiple of 64.
Bytes take_ten_chunk(Bytes& file) {
  constexpr std::string_view kMark = "~TenBin~";
  constexpr size_t kFraming = 16;
  if (file.size() < kFraming || !as_text(file).starts_with(kMark)) refuse_ten();
  const auto size = load<uint64_t>(&file[kMark.size()]);
  const Bytes rest = file.subspan(kFraming);
  if (size > rest.size()) refuse_ten();
  file = rest.subspan(std::min(ceil_div(size, 64) * 64, rest.size()));
  return rest.first(size);
}

std::vector<ArrayEntry> ten_entries(Bytes file) {
  std::vector<ArrayEntry> entries;
  while (!file.empty()) {
    const Bytes header = take_ten_chunk(file);
    entries.push_back({std::to_string(entries.size()), header, take_ten_chunk(file)});
  }
  return entries;
}

// The header has 8 bytes each for a type such as "f4", a label, the rank, and each dimension.
Bytes ten_array(const ArrayEntry& entry, Arena& arena) {
  constexpr size_t kShapeAt = 24;
  const Bytes header = entry.header;
  if (header.size() < kShapeAt) refuse_ten();
  const auto rank = load<uint64_t>(&header[16]);
  const std::string type(as_text(header.first(2)));
  if (rank > StoredArray::kMostDims || kShapeAt + 8 * rank > header.size() ||
      !std::ranges::all_of(type, is_letter_or_digit))
    refuse_ten();
  std::string dict = concat("{'descr':'<", type, "','fortran_order':False,'shape':(");
  for (size_t axis = 0; axis < rank; ++axis)
    dict += concat(load<uint64_t>(&header[kShapeAt + 8 * axis]), ',');
  dict += ")}\n";
  const std::string start =
      std::string(kNpyMagic) +
      std::string{1, 0, static_cast<char>(dict.size()), static_cast<char>(dict.size() >> 8)} + dict;
  const MutableBytes npy = arena.take<uint8_t>(start.size() + entry.data.size());
  copy_bytes(as_bytes(start), npy.data());
  copy_bytes(entry.data, npy.data() + start.size());
  return npy;
}

}  // namespace

const ArrayFile kTenFile{ten_entries, ten_array};

}  // namespace fastread
