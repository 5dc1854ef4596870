// Walking through the members of a tar archive in the v7, ustar, GNU or PAX format.
#pragma once

#include <array>
#include <optional>

#include "formats/container.h"

namespace fastread {

inline constexpr size_t kTarBlock = 512;
inline constexpr std::string_view kTarCure = "copy or download the file again";

// How a file with holes is stored: as its pieces end to end, and a map of where each belongs.
struct SparseLayout {
  enum class Form : uint8_t {
    kNone,
    kHeaders,   // Old GNU: the map starts in the header, and goes on in the blocks after it.
    kPaxLines,  // GNU's PAX formats 0.0 and 0.1: the map is in the PAX header.
    kInData,    // Format 1.0, which bsdtar writes too: the map starts the member's data.
  };

  Form form = Form::kNone;
  uint64_t full_size = 0;  // With the holes.
  uint64_t map = 0;        // Where the headers that hold the map lie.
  uint64_t map_size = 0;
};

// One entry of an archive. Offsets count from where its TarWalker started.
struct TarMember {
  std::string_view name;  // Valid until the walker's next call.
  bool is_file = false;   // False for a folder, a link or a device.
  uint64_t data = 0;
  uint64_t size = 0;  // As stored.
  SparseLayout sparse;

  // Where the next member's first header starts.
  uint64_t end() const { return data + ceil_div(size, kTarBlock) * kTarBlock; }
};

// Where the first block that passes for a header starts, or else where the whole blocks end.
size_t find_tar_header(Bytes blocks);
// Whether a header starts `bytes`, which must hold a block. Without `aligned`, where a chance match
// is likelier, the header must also have ustar's magic.
bool is_tar_header(Bytes bytes, bool aligned);

// A header's number: octal text, or big-endian binary after a first byte of 0x80.
std::optional<uint64_t> tar_number(Bytes field);
// Nothing unless all of `text` is a decimal number that can be a size.
std::optional<uint64_t> pax_number(std::string_view text);

// A PAX header's data is lines of "LENGTH key=value\n".
struct PaxLine {
  std::string_view key;
  std::string_view value;
};
// Takes the first line off `lines`. Nothing if the line is malformed.
std::optional<PaxLine> take_pax_line(std::string_view& lines);

// Reads headers, and never a member's data. For one thread. Failures throw a Fault.
class TarWalker {
 public:
  // Walks through a file from byte `offset`. `file` must outlive the walker.
  TarWalker(Lookahead& file, uint64_t offset) : file_(&file), offset_(offset) {}
  // Walks through bytes in memory, which must outlive the walker.
  TarWalker(Bytes bytes, bool check_checksums)
      : window_(bytes), check_checksums_(check_checksums) {}

  // The member whose first header, which may be a PAX or long-name header, starts at `at`. Nothing
  // at the end of the bytes, or at the zeros that end an archive.
  std::optional<TarMember> member_at(uint64_t at);
  // Throws unless the file or the bytes hold all of the member that starts at `at`. At most `most`
  // bytes are there to walk through.
  void expect_whole(const TarMember& member, uint64_t at, uint64_t most = UINT64_MAX);
  // Throws unless all that follows `at` is the padding of an archive's end. Returns its size.
  size_t expect_only_padding(uint64_t at);

 private:
  // What PAX and long-name headers say about the member that follows them.
  struct Overrides;

  // At least `size` bytes from `at`, or all that are left. They are valid until the next call.
  Bytes bytes_at(uint64_t at, size_t size);
  // The size field of the header that `bytes` start with, once the header is found sound.
  uint64_t checked_size(Bytes bytes, uint64_t at) const;
  void read_pax(Bytes headers, size_t begin, uint64_t at, Overrides& overrides) const;
  // Reads the blocks that carry on the map of an old GNU sparse file, whose header starts at `last`
  // in `headers`. Returns where the last of those blocks starts.
  size_t read_sparse_headers(Bytes& headers, size_t last, uint64_t at, SparseLayout& layout);
  // Extends the view of the headers that start at `at` over the block at `last`.
  Bytes headers_through(uint64_t at, size_t last);
  std::string_view name_in(Bytes header);
  [[noreturn]] void refuse_header(Bytes bytes, uint64_t at) const;

  Lookahead* file_ = nullptr;
  uint64_t offset_ = 0;
  Bytes window_;
  uint64_t window_start_ = 0;
  bool check_checksums_ = true;
  std::array<char, 256> joined_name_;  // A ustar prefix, a slash and a name.
};

}  // namespace fastread
