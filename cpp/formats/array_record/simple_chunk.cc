#include "formats/array_record/simple_chunk.h"

#include <algorithm>

namespace fastread::riegeli {
namespace {

constexpr uint64_t kLongestVarint = 10;
// A footer has a record for each chunk, so this also bounds the chunks of a file.
constexpr uint64_t kMostSizeBytes = 256 * kMiB;

std::optional<uint64_t> take_varint(Bytes& bytes) {
  uint64_t value = 0;
  const uint8_t* const end = bytes.data() + bytes.size();
  const uint8_t* const rest = read_varint(bytes.data(), end, value);
  if (rest == nullptr) return std::nullopt;
  bytes = {rest, end};
  return value;
}

}  // namespace

bool SizeList::decode(Codec codec, Bytes stored, const ChunkHeader& header) {
  const std::optional<uint64_t> size = codec == Codec::kNone ? stored.size() : take_varint(stored);
  if (!size || *size < header.records || *size > kLongestVarint * header.records) return false;
  if (*size > kMostSizeBytes) {
    throw Fault(concat("the chunk claims ", header.records,
                       " records, whose sizes take over 256 MiB; write smaller groups and files"));
  }
  varints_.assign(*size + 1, 0);
  Bytes rest = std::span(varints_).first(*size);
  if (!decompress(codec, stored, std::span(varints_).first(*size))) return false;
  uint64_t left = header.payload_bytes;
  for (uint64_t record = 0; record < header.records; ++record) {
    const std::optional<uint64_t> own = take_varint(rest);
    if (!own || *own > left) return false;
    left -= *own;
  }
  next_ = varints_.data();
  pop();
  return left == 0 && rest.empty();
}

uint64_t bytes_before_payloads(Bytes data) {
  Bytes rest = data.subspan(std::min<size_t>(data.size(), 1));
  const uint64_t sizes = std::min(take_varint(rest).value_or(0), 2 * kMostSizeBytes);
  return 1 + kLongestVarint + sizes + kLongestVarint;
}

std::optional<Payloads> parse_simple_chunk(Bytes data, const ChunkHeader& header, SizeList& sizes) {
  if (data.empty()) return std::nullopt;
  const auto codec = static_cast<Codec>(data[0]);
  Bytes rest = data.subspan(1);
  const std::optional<uint64_t> sizes_bytes = take_varint(rest);
  if (!sizes_bytes || *sizes_bytes > rest.size() ||
      !sizes.decode(codec, rest.first(*sizes_bytes), header))
    return std::nullopt;
  rest = rest.subspan(*sizes_bytes);
  if (codec != Codec::kNone && take_varint(rest) != header.payload_bytes) return std::nullopt;
  return Payloads{codec, data.size() - rest.size()};
}

}  // namespace fastread::riegeli
