#include "io/sniff.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "kernels/kernels.h"

namespace fastread {
namespace {

constexpr size_t kTextBytes = 64;  // Enough to tell text from other bytes.
constexpr std::string_view kUnpack = "unpack it first";
constexpr std::string_view kConvert = "convert it, as with fr.Writer";
constexpr std::string_view kReadArrow = "open it with pyarrow, and read that with fr.table";
constexpr std::string_view kReadWhole = "read it with fr.files";

struct Signature {
  size_t offset;
  std::string_view bytes;
  std::string_view format;
  std::string_view cure;
};

constexpr auto kSignatures = std::to_array<Signature>({
    {257, "ustar", "a tar archive", "read it with fr.webdataset"},
    {0, "PK\3\4", "a ZIP archive", kUnpack},
    {0, "\x28\xb5\x2f\xfd", "a Zstandard file", kUnpack},
    {0, "\xfd\x37zXZ", "an XZ file", kUnpack},
    {0, "\x04\x22\x4d\x18", "an LZ4 file", kUnpack},
    {4, "1AY&SY", "a bzip2 file", kUnpack},
    {0, "PAR1", "a Parquet file", kReadArrow},
    {0, "ARROW1", "an Arrow file", kReadArrow},
    {0, "\xff\xff\xff\xff", "an Arrow stream", kReadArrow},
    {0, kRiegeliSignature, "an ArrayRecord or Riegeli file", "read it with fr.array_records"},
    {0, "Obj\1", "an Avro file", kConvert},
    {0, "\x89HDF\r\n", "an HDF5 file", kConvert},
    {0, "SQLite format", "an SQLite database", kConvert},
    {0, "\x93NUMPY", "a NumPy .npy file", "open it with np.load, and read that with fr.table"},
    {0, "\xff\xd8\xff", "a JPEG image", kReadWhole},
    {0, "\x89PNG\r\n", "a PNG image", kReadWhole},
    {0, "RIFF", "a RIFF file, such as WebP or WAV", kReadWhole},
});

// TFRecord has no magic bytes, but starts with a length and that length's masked CRC32C.
bool starts_as_tfrecord(Bytes file) {
  return file.size() >= 12 &&
         std::rotr(kernels().crc32c(file.first(8)), 15) + 0xa282ead8 == load<uint32_t>(&file[8]);
}

}  // namespace

std::string_view describe_non_data(Bytes file) {
  const std::string_view text = as_text(file);
  const size_t start = text.find_first_not_of(" \t\r\n\xef\xbb\xbf");
  if (start == std::string_view::npos) return {};
  const Bytes head = file.subspan(start, std::min(file.size() - start, kTextBytes));
  if (as_text(head).starts_with("version https://git-lfs")) {
    return "a Git LFS pointer, not the data itself; run git lfs pull";
  }
  // One byte is too little to go by: a record's length can begin with it.
  if (head[0] != '<' || head.size() < 2 || !is_text(head)) return {};
  return "HTML or XML, not the data itself; a download may have saved an error page, so "
         "fetch it again";
}

std::string describe_other_format(Bytes file, std::string_view expected) {
  if (const std::string_view kind = describe_non_data(file); !kind.empty())
    return std::string(kind);
  if (starts_as_tfrecord(file))
    return concat("a TFRecord file, not ", expected, "; read it with fr.tfrecords");
  // Erased flash memory reads as all ones, which is how an Arrow stream begins too.
  const bool blank_start = file.size() >= 12 && load<uint64_t>(file.data()) == UINT64_MAX;
  for (const auto& [offset, bytes, format, cure] : kSignatures) {
    if (file.size() > offset && as_text(file).substr(offset).starts_with(bytes) && !blank_start)
      return concat(format, ", not ", expected, "; ", cure);
  }
  const bool text = file.size() >= 4 && is_text(file.first(std::min(file.size(), kTextBytes)));
  return text ? concat("text, not ", expected, "; check the path") : "";
}

bool is_text(Bytes bytes) {
  return std::ranges::all_of(
      bytes, [](uint8_t c) { return c >= ' ' || c == '\t' || c == '\n' || c == '\r'; });
}

}  // namespace fastread
