#include "formats/array_record/footer.h"

#include <array>

#include "io/sniff.h"
#include "values/wire.h"

namespace fastread::riegeli {
namespace {

constexpr uint64_t kFooterVersion = 1;
constexpr uint64_t kPostscriptMagic = 0x71930e704fdae05e;
constexpr uint64_t kPostscriptRecords = 3;
constexpr uint64_t kMostPostscriptBytes = kKiB;
// A chunk has at least its header and the byte that names its codec.
constexpr uint64_t kLeastChunkBytes = kChunkHeaderBytes + 1;
constexpr uint64_t kMostChunkPayloadBytes = uint64_t{1} << 56;

// Each message here has numbers in fields 1 to 3, at these indexes, or one message in field 1.
struct Message {
  std::array<uint64_t, 4> numbers{};
  Bytes inner;
};

// A message that is malformed has no fields.
Message parse_message(Bytes bytes) {
  Message message;
  try {
    while (!bytes.empty()) {
      const Field field = take_field(bytes);
      if (field.is_delimited(1)) message.inner = field.value;
      if (field.type != WireType::kVarint || field.number >= message.numbers.size()) continue;
      read_varint(field.value.data(), field.value.data() + field.value.size(),
                  message.numbers[field.number]);
    }
  } catch (const Fault&) {
    return {};
  }
  return message;
}

// The offsets of the footer and of the postscript.
std::pair<uint64_t, uint64_t> find_footer(const RecordFile& file, const Poll& poll) {
  const std::optional<ChunkHeader> signature = parse_chunk_header(file.storage().head(), 0);
  if (!signature || signature->type != ChunkHeader::kSignature)
    ChunkInput(file, 0, kSniffBytes, poll).header();  // It throws, and says what the file is.
  const uint64_t size = file.stored_bytes();
  if (size % kBlockBytes != 0 || size < 2 * kBlockBytes) throw no_footer();

  const uint64_t last_block = size - kBlockBytes;
  ChunkInput input(file, last_block, last_block + kMostPostscriptBytes, poll);
  std::optional<uint64_t> footer;
  try {
    const ChunkHeader header = input.header();
    if (header.records == kPostscriptRecords && header.type == ChunkHeader::kSimple &&
        header.end() <= last_block + kMostPostscriptBytes) {
      ChunkRecords records;
      records.open(input, header, /*verify=*/true);
      footer = as_postscript(records, header);
    }
  } catch (const BrokenFile&) {
    throw no_footer();
  }
  if (!footer) throw no_footer();
  if (*footer >= last_block || !can_start_chunk(*footer)) throw damaged_footer();
  return {*footer, last_block};
}

}  // namespace

std::optional<FooterCounts> as_footer(ChunkRecords& records, const ChunkHeader& header) {
  const Bytes first = records.peek();
  if (first.empty() || first[0] != '\n') return std::nullopt;
  // An Example starts with the same byte, but has no number where a footer has its version.
  const auto [unused, version, chunks, count] = parse_message(parse_message(first).inner).numbers;
  if (version != kFooterVersion || chunks != header.records - 1) return std::nullopt;
  return FooterCounts{chunks, count};
}

std::optional<uint64_t> as_postscript(ChunkRecords& records, const ChunkHeader& header) {
  if (header.records != kPostscriptRecords || header.offset % kBlockBytes != 0) return std::nullopt;
  const Message message = parse_message(records.peek());
  return message.numbers[2] == kPostscriptMagic ? std::optional(message.numbers[1]) : std::nullopt;
}

void read_entries(ChunkRecords& records, const ChunkHeader& header, FooterCounts counts,
                  const std::function<void(const ChunkEntry&)>& visit) {
  uint64_t free_from = kMostHeaderBytes;
  for (records.skip(); records.left() != 0; records.skip()) {
    const auto [unused, offset, bytes, count] = parse_message(records.peek()).numbers;
    if (records.flaw() != Flaw::kNone) throw damaged_footer();
    const uint64_t least_bytes = std::max(count, kLeastChunkBytes);
    if (offset < free_from || offset > header.offset || least_bytes > header.offset - offset ||
        !can_start_chunk(offset) || count > counts.records || bytes > kMostChunkPayloadBytes)
      throw wrong_footer();
    free_from = offset + least_bytes;
    counts.records -= count;
    if (count != 0) visit({offset, count, bytes});
  }
  if (counts.records != 0) throw wrong_footer();
}

Footer::Footer(const RecordFile& file, const Poll& poll) {
  const auto [offset, postscript] = find_footer(file, poll);
  ChunkInput input(file, offset, postscript, poll);
  try {
    header_ = input.header();
    header_.expect_readable();
    records_.open(input, header_, /*verify=*/true);
  } catch (const BrokenFile&) {
    throw damaged_footer();
  }
  const std::optional<FooterCounts> counts =
      header_.records != 0 ? as_footer(records_, header_) : std::nullopt;
  if (!counts) throw damaged_footer();
  // Only padding may follow. If files were joined, the last one's offset may find the first footer.
  if (postscript - header_.end() > kBlockBytes + kMostHeaderBytes || counts->records > offset)
    throw wrong_footer();
  counts_ = *counts;
}

BrokenFile no_footer() {
  return BrokenFile(
      "the file does not end with an ArrayRecord footer, so it is cut short or damaged, its writer "
      "was not closed, or it is a plain Riegeli file");
}

BrokenFile damaged_footer() { return BrokenFile("the file's footer is damaged"); }

BrokenFile wrong_footer() { return BrokenFile("the file's footer disagrees with its chunks"); }

}  // namespace fastread::riegeli
