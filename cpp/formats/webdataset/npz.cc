#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <new>

#include "base/text.h"
#include "formats/webdataset/array_files.h"
#include "formats/webdataset/member_content.h"

namespace fastread {
namespace {

// The fixed parts of ZIP's records.
constexpr size_t kZipEndBytes = 22;
constexpr size_t kZipEntryBytes = 46;
constexpr size_t kZipLocalBytes = 30;
constexpr uint64_t kBestZipRatio = 1032;

[[noreturn]] void refuse_npz(std::string_view problem) {
  throw Fault(concat("is a .npz file that ", problem,
                     "; save it again with np.savez or np.savez_compressed"));
}

Bytes zip_part(Bytes file, uint64_t at, uint64_t size, std::string_view signature = {}) {
  if (at > file.size() || size > file.size() - at ||
      !as_text(file.subspan(at, size)).starts_with(signature))
    refuse_npz("is damaged or cut short");
  return file.subspan(at, size);
}

// Sizes come from the directory at the end. np.savez gives those before each file in ZIP64's form,
// or leaves them out if it cannot seek.
std::vector<ArrayEntry> npz_entries(Bytes file) {
  const size_t last_place = file.size() - std::min(file.size(), kZipEndBytes);
  const Bytes end = zip_part(file, as_text(file).rfind("PK\5\6", last_place), kZipEndBytes);
  const auto count = load<uint16_t>(&end[10]);
  uint64_t at = load<uint32_t>(&end[16]);
  if (count == UINT16_MAX || file.size() > INT32_MAX) refuse_npz("has too many arrays or bytes");
  std::vector<ArrayEntry> entries;
  while (entries.size() < count) {
    const Bytes entry = zip_part(file, at, kZipEntryBytes, "PK\1\2");
    std::string_view name =
        as_text(zip_part(file, at + kZipEntryBytes, load<uint16_t>(&entry[28])));
    at += kZipEntryBytes + name.size() + load<uint16_t>(&entry[30]) + load<uint16_t>(&entry[32]);
    if (name.ends_with(".npy")) name.remove_suffix(4);
    const uint64_t start = load<uint32_t>(&entry[42]);
    const Bytes local = zip_part(file, start, kZipLocalBytes, "PK\3\4");
    const uint64_t data =
        start + kZipLocalBytes + load<uint16_t>(&local[26]) + load<uint16_t>(&local[28]);
    entries.push_back({std::string(name), entry, zip_part(file, data, load<uint32_t>(&entry[20]))});
  }
  return entries;
}

Bytes inflate_zip_entry(Bytes deflated, uint32_t size, Arena& arena) {
  if (size / kBestZipRatio > deflated.size()) refuse_npz("claims an impossible size");
  const MutableBytes out = room_to_unpack(size, arena);
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  stream.next_in = deflated.data();
  stream.avail_in = static_cast<uInt>(deflated.size());
  stream.next_out = out.data();
  stream.avail_out = size;
  const bool whole = inflate(&stream, Z_FINISH) == Z_STREAM_END && stream.avail_out == 0;
  inflateEnd(&stream);
  if (!whole) refuse_npz("cannot be inflated");
  return out;
}

Bytes npz_array(const ArrayEntry& entry, Arena& arena) {
  const bool encrypted = (entry.header[8] & 1) != 0;
  const auto method = load<uint16_t>(&entry.header[10]);
  if (encrypted || (method != 0 && method != Z_DEFLATED))
    refuse_npz("is encrypted, or compressed with something other than DEFLATE");
  const auto size = load<uint32_t>(&entry.header[24]);
  const Bytes npy = method == 0 ? entry.data : inflate_zip_entry(entry.data, size, arena);
  if (crc32_z(0, npy.data(), npy.size()) != load<uint32_t>(&entry.header[16]))
    refuse_npz("does not match its checksum");
  return npy;
}

}  // namespace

const ArrayFile kNpzFile{npz_entries, npz_array};

}  // namespace fastread
