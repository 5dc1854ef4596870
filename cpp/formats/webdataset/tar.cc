#include "formats/webdataset/tar.h"

#include <algorithm>
#include <charconv>

#include "base/text.h"
#include "io/sniff.h"

namespace fastread {
namespace {

struct HeaderField {
  size_t offset;
  size_t size;

  Bytes in(Bytes header) const { return header.subspan(offset, size); }
};

constexpr HeaderField kNameField{0, 100};
constexpr HeaderField kSizeField{124, 12};
constexpr HeaderField kChecksumField{148, 8};
constexpr size_t kTypeOffset = 156;
constexpr HeaderField kMagicField{257, 6};
constexpr HeaderField kPrefixField{345, 155};
// Of an old GNU sparse file. The flags say that another block of the map follows.
constexpr HeaderField kFullSizeField{483, 12};
constexpr size_t kHeaderGoesOnOffset = 482;
constexpr size_t kBlockGoesOnOffset = 504;
// pixz puts a list of the members after the end of an archive, and starts it with these bytes.
constexpr std::string_view kPixzIndex = "\xa6\x4c\x32\x2e\xd6\x14\xae\xdb";

// One read of this much usually holds a small member and the headers on both sides of it.
constexpr size_t kLeastPeek = 4 * kKiB;
constexpr uint64_t kMostHeaderBytes = 16 * kMiB;  // For one member. PAX headers can hold xattrs.
constexpr uint64_t kLargestMember = uint64_t{1} << 60;  // So that no sum of offsets overflows.
// Two end blocks, and padding for a blocking factor of 2048. The usual factor is 20.
constexpr size_t kMostPadding = kMiB + 2 * kTarBlock;

bool all_zero(Bytes bytes) {
  return std::ranges::all_of(bytes, [](uint8_t byte) { return byte == 0; });
}

std::string_view up_to_zero(Bytes bytes) {
  return as_text(bytes).substr(0, as_text(bytes).find('\0'));
}

// The checksum is the sum of the header's bytes, with spaces in place of the checksum itself.
bool matches_checksum(Bytes header) {
  // Sums in 16-bit lanes become vector code, and 64 words cannot overflow a lane.
  constexpr uint64_t kEvenBytes = 0x00ff00ff00ff00ff;
  uint64_t lanes = 0;
  for (size_t at = 0; at < kTarBlock; at += 8) {
    const auto word = load<uint64_t>(&header[at]);
    lanes += (word & kEvenBytes) + (word >> 8 & kEvenBytes);
  }
  uint64_t sum = kChecksumField.size * ' ';
  for (; lanes != 0; lanes >>= 16) sum += lanes & 0xffff;
  for (const uint8_t byte : kChecksumField.in(header)) sum -= byte;
  const std::optional<uint64_t> stored = tar_number(kChecksumField.in(header));
  if (stored == sum) return true;
  // Some old programs summed signed bytes.
  const auto high = std::ranges::count_if(header, [](uint8_t byte) { return byte >= 0x80; });
  return stored == sum - 256 * static_cast<uint64_t>(high);
}

bool is_extension_header(uint8_t type) {
  return type == 'x' || type == 'X' || type == 'L' || type == 'K';
}

// Links, devices and folders have no data, whatever their size field says.
bool has_data(uint8_t type) { return type < '1' || type > '6'; }

// What a file that does not start with a tar header is, worded to follow "is". It may be empty.
std::string describe_other_file(Bytes file) {
  if (as_text(file).substr(std::min(file.size(), kMagicField.offset)).starts_with("ustar"))
    return {};
  return describe_other_format(file, "a tar archive");
}

Fault no_valid_size(uint64_t offset) {
  return Fault(concat("the header at byte ", offset, " has no valid size; ", kTarCure));
}

Fault cut_header(uint64_t offset) {
  return Fault(concat("the file is cut short within the headers that start at byte ", offset, "; ",
                      kTarCure));
}

}  // namespace

std::optional<uint64_t> tar_number(Bytes field) {
  uint64_t number = 0;
  if (field[0] == 0x80) {
    for (const uint8_t byte : field.subspan(1)) {
      if (number >= kLargestMember >> 8) return std::nullopt;
      number = number << 8 | byte;
    }
    return number;
  }
  size_t at = 0;
  while (at < field.size() && field[at] == ' ') ++at;
  for (; at < field.size() && (field[at] & 0xf8) == '0'; ++at)
    number = number << 3 | (field[at] & 7);
  if (at < field.size() && field[at] != ' ' && field[at] != 0) return std::nullopt;
  return number;
}

std::optional<uint64_t> pax_number(std::string_view text) {
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end() || number >= kLargestMember) return std::nullopt;
  return number;
}

std::optional<PaxLine> take_pax_line(std::string_view& lines) {
  size_t length = 0;
  const auto [digits_end, error] = std::from_chars(lines.begin(), lines.end(), length);
  const size_t key = static_cast<size_t>(digits_end - lines.begin()) + 1;
  if (error != std::errc() || length <= key || length > lines.size() || lines[key - 1] != ' ' ||
      lines[length - 1] != '\n')
    return std::nullopt;
  const std::string_view line = lines.substr(key, length - 1 - key);
  lines.remove_prefix(length);
  const size_t equals = line.find('=');
  if (equals == kNowhere) return PaxLine{};
  return PaxLine{line.substr(0, equals), line.substr(equals + 1)};
}

bool is_tar_header(Bytes bytes, bool aligned) {
  if (!aligned && !as_text(kMagicField.in(bytes)).starts_with("ustar")) return false;
  return tar_number(kChecksumField.in(bytes)).value_or(0) != 0 &&
         matches_checksum(bytes.first(kTarBlock));
}

size_t find_tar_header(Bytes blocks) {
  size_t at = 0;
  while (at + kTarBlock <= blocks.size() && !is_tar_header(blocks.subspan(at), /*aligned=*/true))
    at += kTarBlock;
  return at;
}

struct TarWalker::Overrides {
  // The name's place counts from the member's first header, since a view would not outlive a read.
  size_t name_begin = 0;
  size_t name_size = 0;
  bool has_sparse_name = false;  // If so, "path" is only a stand-in.
  std::optional<uint64_t> size;
  SparseLayout sparse;
};

std::optional<TarMember> TarWalker::member_at(uint64_t at) {
  // Each read starts at the member's first header, so that all its headers are in view at once.
  Bytes headers = bytes_at(at, kTarBlock);
  if (all_zero(headers.first(std::min(headers.size(), kTarBlock)))) return std::nullopt;
  Overrides overrides;
  size_t last = 0;  // Where the latest header starts in `headers`.
  uint64_t size = checked_size(headers, at);
  uint8_t type = headers[kTypeOffset];
  while (is_extension_header(type)) {
    const size_t begin = last + kTarBlock;
    last = begin + ceil_div(size, kTarBlock) * kTarBlock;
    headers = headers_through(at, last);
    if (type == 'L') {
      overrides.name_begin = begin;
      overrides.name_size = up_to_zero(headers.subspan(begin, size)).size();
    } else if (type != 'K') {
      read_pax(headers.first(begin + size), begin, at, overrides);
    }
    size = checked_size(headers.subspan(last), at + last);
    type = headers[last + kTypeOffset];
  }
  const size_t before_data =
      type == 'S' ? read_sparse_headers(headers, last, at, overrides.sparse) : last;

  const std::string_view name =
      overrides.name_size != 0 ? as_text(headers.subspan(overrides.name_begin, overrides.name_size))
                               : name_in(headers.subspan(last));
  if (type == 'M') {
    throw Fault(concat("the member ", quote(name),
                       " continues from another volume of the archive; "
                       "pack the archive again without --multi-volume"));
  }
  return TarMember{.name = name,
                   .is_file = type == '0' || type == 0 || type == '7' || type == 'S',
                   .data = at + before_data + kTarBlock,
                   .size = has_data(type) ? overrides.size.value_or(size) : 0,
                   .sparse = overrides.sparse};
}

Bytes TarWalker::headers_through(uint64_t at, size_t last) {
  if (last > kMostHeaderBytes) {
    throw Fault(concat("the headers at byte ", offset_ + at, " claim ", last,
                       " bytes, so the file is damaged here; ", kTarCure));
  }
  const Bytes headers = bytes_at(at, last + kTarBlock);
  if (headers.size() < last + kTarBlock) throw cut_header(offset_ + at);
  return headers;
}

size_t TarWalker::read_sparse_headers(Bytes& headers, size_t last, uint64_t at,
                                      SparseLayout& layout) {
  const std::optional<uint64_t> full_size = tar_number(kFullSizeField.in(headers.subspan(last)));
  if (!full_size) throw no_valid_size(offset_ + at + last);
  const size_t first = last;
  for (size_t flag = kHeaderGoesOnOffset; headers[last + flag] != 0; flag = kBlockGoesOnOffset) {
    last += kTarBlock;
    headers = headers_through(at, last);
  }
  layout = {SparseLayout::Form::kHeaders, *full_size, at + first, last + kTarBlock - first};
  return last;
}

void TarWalker::expect_whole(const TarMember& member, uint64_t at, uint64_t most) {
  if (member.end() <= most && !bytes_at(member.end() - 1, 1).empty()) return;
  throw Fault(concat("the file is cut short within the member that starts at byte ", offset_ + at,
                     " and has ", member.size, " bytes; ", kTarCure));
}

size_t TarWalker::expect_only_padding(uint64_t at) {
  const std::string_view rest = as_text(bytes_at(at, kMostPadding + kPixzIndex.size()));
  const size_t zeros =
      std::min(rest.substr(0, kMostPadding + 1).find_first_not_of('\0'), rest.size());
  if (zeros <= kMostPadding && zeros < rest.size() && !rest.substr(zeros).starts_with(kPixzIndex)) {
    throw Fault(concat("zeros at byte ", offset_ + at,
                       " end the archive, but more data follows; if tars were joined with cat, "
                       "list them apart or join them with tar --concatenate; otherwise the zeros "
                       "are damage, so ",
                       kTarCure));
  }
  if (zeros > kMostPadding) {
    throw Fault(concat("over 1 MiB of zeros start at byte ", offset_ + at,
                       ", as in a download that did not finish; ", kTarCure,
                       ", or if they are padding, pack it with a smaller --blocking-factor"));
  }
  return zeros;
}

Bytes TarWalker::bytes_at(uint64_t at, size_t size) {
  if (file_ != nullptr && (at < window_start_ || at - window_start_ + size > window_.size())) {
    window_ = file_->peek(at, std::max(size, kLeastPeek));
    window_start_ = at;
  }
  return window_.subspan(std::min(at - window_start_, window_.size()));
}

uint64_t TarWalker::checked_size(Bytes bytes, uint64_t at) const {
  if (bytes.size() < kTarBlock || (check_checksums_ && !matches_checksum(bytes.first(kTarBlock))))
    refuse_header(bytes, at);
  const std::optional<uint64_t> size = tar_number(kSizeField.in(bytes));
  if (!size) throw no_valid_size(offset_ + at);
  return *size;
}

// The header's data runs from `begin` to the end of `headers`.
void TarWalker::read_pax(Bytes headers, size_t begin, uint64_t at, Overrides& overrides) const {
  const auto expect = [&](auto found) {
    if (!found)
      throw Fault(concat("the PAX header at byte ", offset_ + at, " is malformed; ", kTarCure));
    return *found;
  };
  SparseLayout& sparse = overrides.sparse;
  for (std::string_view lines = as_text(headers.subspan(begin)); !lines.empty() && lines[0] != 0;) {
    const auto [key, value] = expect(take_pax_line(lines));
    if (key == "GNU.sparse.name" || (key == "path" && !overrides.has_sparse_name)) {
      overrides.name_begin = static_cast<size_t>(value.data() - as_text(headers).data());
      overrides.name_size = value.size();
      overrides.has_sparse_name = key != "path";
    } else if (key == "size") {
      overrides.size = expect(pax_number(value));
    } else if (key == "GNU.sparse.realsize") {
      sparse = {SparseLayout::Form::kInData, expect(pax_number(value))};
    } else if (key == "GNU.sparse.size") {
      sparse = {SparseLayout::Form::kPaxLines, expect(pax_number(value)), at + begin,
                headers.size() - begin};
    }
  }
}

std::string_view TarWalker::name_in(Bytes header) {
  const std::string_view name = up_to_zero(kNameField.in(header));
  // GNU's magic ends in a space, and its headers keep times where the prefix would be.
  if (header[kPrefixField.offset] == 0 || up_to_zero(kMagicField.in(header)) != "ustar")
    return name;
  const size_t prefix = up_to_zero(kPrefixField.in(header)).copy(joined_name_.data(), kNowhere);
  joined_name_[prefix] = '/';
  return {joined_name_.data(), prefix + 1 + name.copy(&joined_name_[prefix + 1], kNowhere)};
}

void TarWalker::refuse_header(Bytes bytes, uint64_t at) const {
  const uint64_t offset = offset_ + at;
  if (const std::string kind = offset == 0 ? describe_other_file(bytes) : ""; !kind.empty())
    throw Fault(concat("this is ", kind));
  if (bytes.size() < kTarBlock) throw cut_header(offset);
  if (offset == 0) {
    throw Fault(
        concat("this is not a tar archive, or its first header is damaged; check the "
               "path, or ",
               kTarCure));
  }
  throw Fault(concat("the header at byte ", offset,
                     " does not match its checksum, so the file is damaged here; ", kTarCure));
}

}  // namespace fastread
