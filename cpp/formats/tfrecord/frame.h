// The TFRecord frame: an 8-byte length, its checksum, the payload, and the payload's checksum.
#pragma once

#include <optional>
#include <string>

#include "kernels/known_crcs.h"

namespace fastread {

inline constexpr size_t kHeaderSize = 12;
inline constexpr size_t kFooterSize = 4;
inline constexpr size_t kFrameOverhead = kHeaderSize + kFooterSize;

inline constexpr std::string_view kFrameCure =
    "copy the file again, or see fastread verify --repair";
inline constexpr std::string_view kBadPayload =
    "the record does not match its checksum, so it is damaged; copy or write the file again";

// The payload length in the header that starts `bytes`. Nothing unless the header's checksum holds.
std::optional<uint64_t> checked_length(Bytes bytes);
// Like checked_length(), but also for a header in which one bit is wrong.
std::optional<uint64_t> corrected_length(Bytes bytes);

// Where the first valid header with a length of at most `longest` starts. If there is none, the
// first place that has no room for a whole frame.
size_t find_header(Bytes bytes, uint64_t longest);

// The size of the frame that starts `bytes`, which lie at `offset` in a file with at most
// `remaining` bytes left. Throws a Fault if the header is cut or damaged, or the frame cannot fit.
uint64_t frame_size(Bytes bytes, uint64_t offset, uint64_t remaining);

inline Bytes payload_of(Bytes frame) {
  return frame.subspan(kHeaderSize, frame.size() - kFrameOverhead);
}
bool payload_matches_checksum(Bytes frame, const KnownCrcs& crcs = {});

// The checksum that a frame has of its length, and of its payload.
uint32_t masked_crc(Bytes data);
// Writes the kHeaderSize bytes that go before a payload.
void store_header(uint8_t* out, uint64_t payload_size);

}  // namespace fastread
