#include "formats/tfrecord/frame.h"

#include <algorithm>
#include <array>

#include "formats/container.h"
#include "io/sniff.h"
#include "kernels/kernels.h"

namespace fastread {
namespace {

uint32_t masked(uint32_t crc) { return std::rotr(crc, 15) + 0xa282ead8; }

[[noreturn]] void throw_bad_header(Bytes bytes, uint64_t offset) {
  const std::string format = offset == 0 ? describe_other_format(bytes, "a TFRecord file") : "";
  if (!format.empty()) throw Fault(concat("this is ", format));
  if (bytes.size() < kHeaderSize) throw cut_short(kHeaderSize, bytes.size(), kFrameCure);
  if (offset == 0) {
    throw Fault(
        concat("this is not a TFRecord file, or its first header is damaged; check the "
               "path, or ",
               kFrameCure));
  }
  const Bytes header = bytes.first(kHeaderSize);
  const std::string_view problem =
      std::ranges::max(header) == 0 ? "there are zeros where a record should start"
      : is_text(header)             ? "there is text where a record should start"
                                    : "the record's header does not match its checksum";
  throw Fault(concat(problem, ", so the file is damaged here; ", kFrameCure));
}

}  // namespace

uint32_t masked_crc(Bytes data) { return masked(kernels().crc32c(data)); }

std::optional<uint64_t> checked_length(Bytes bytes) {
  if (bytes.size() < kHeaderSize) return std::nullopt;
  const auto length = load<uint64_t>(bytes.data());
  if (masked_crc(bytes.first(8)) != load<uint32_t>(&bytes[8])) return std::nullopt;
  return length;
}

std::optional<uint64_t> corrected_length(Bytes bytes) {
  std::optional<uint64_t> length = checked_length(bytes);
  for (size_t bit = 0; !length && bytes.size() >= kHeaderSize && bit < 8 * kHeaderSize; ++bit) {
    auto header = load<std::array<uint8_t, kHeaderSize>>(bytes.data());
    header[bit / 8] ^= static_cast<uint8_t>(1 << bit % 8);
    length = checked_length(header);
  }
  return length;
}

size_t find_header(Bytes bytes, uint64_t longest) {
  size_t at = 0;
  for (; at + kFrameOverhead <= bytes.size(); ++at) {
    // A length's last byte is zero, which is rare in images and in text.
    if (bytes[at + 7] != 0 && longest >> 56 == 0) {
      const Bytes lasts = bytes.subspan(at + 7, bytes.size() - kFrameOverhead + 1 - at);
      const auto* zero = static_cast<const uint8_t*>(std::memchr(lasts.data(), 0, lasts.size()));
      if (zero == nullptr) return at + lasts.size();
      at += static_cast<size_t>(zero - lasts.data());
    }
    // Zeros are common, and would pass for a length at every byte.
    while (at + 4 * kHeaderSize <= bytes.size() &&
           load<std::array<uint64_t, 4>>(&bytes[at]) == std::array<uint64_t, 4>{})
      at += 20;
    if (load<uint64_t>(&bytes[at]) <= longest && checked_length(bytes.subspan(at))) break;
  }
  return at;
}

uint64_t frame_size(Bytes bytes, uint64_t offset, uint64_t remaining) {
  const std::optional<uint64_t> length = checked_length(bytes);
  if (!length) throw_bad_header(bytes, offset);
  const uint64_t size = std::min(*length, UINT64_MAX - kFrameOverhead) + kFrameOverhead;
  if (size > remaining) throw cut_short(size, remaining, kFrameCure);
  return size;
}

bool payload_matches_checksum(Bytes frame, const KnownCrcs& crcs) {
  return masked(crcs.crc32c(payload_of(frame))) == load<uint32_t>(frame.last(kFooterSize).data());
}

void store_header(uint8_t* out, uint64_t payload_size) {
  store(out, payload_size);
  store(out + 8, masked_crc({out, 8}));
}

}  // namespace fastread
