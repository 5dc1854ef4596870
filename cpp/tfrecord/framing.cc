#include "tfrecord/framing.h"

#include "base/error.h"
#include "base/kernels/kernels.h"

namespace fastread {
namespace {

uint32_t masked_crc(Bytes data) { return std::rotr(kernels().crc32c(data), 15) + 0xa282ead8; }

}  // namespace

std::optional<uint64_t> sound_length(Bytes bytes) {
  if (bytes.size() < kHeaderSize) return std::nullopt;
  const auto length = load<uint64_t>(bytes.data());
  if (masked_crc(bytes.first(8)) != load<uint32_t>(&bytes[8])) return std::nullopt;
  return length;
}

uint64_t frame_size(Bytes bytes, uint64_t offset, uint64_t remaining) {
  if (bytes.size() < kHeaderSize) throw_cut_short(kHeaderSize, bytes.size());
  const std::optional<uint64_t> length = sound_length(bytes);
  if (!length) {
    throw Fault(offset == 0 ? "this is not a TFRecord file, or its first header is damaged; check "
                              "the path, or copy the file again"
                            : "the record's header does not match its checksum, so the file is "
                              "damaged here; copy or write it again");
  }
  const uint64_t size = std::min(*length, UINT64_MAX - kFrameOverhead) + kFrameOverhead;
  if (size > remaining) throw_cut_short(size, remaining);
  return size;
}

void throw_cut_short(uint64_t needed, uint64_t remaining) {
  throw Fault(concat("the file is cut short: the record needs ", needed,
                     " bytes, but no more than ", remaining,
                     " remain; copy or write the file again"));
}

void verify_payload(Bytes frame) {
  if (masked_crc(payload_of(frame)) != load<uint32_t>(frame.last(kFooterSize).data())) {
    throw Fault(
        "the record does not match its checksum, so it is damaged; copy or write the file again");
  }
}

std::string make_frame(Bytes payload) {
  std::string frame(payload.size() + kFrameOverhead, '\0');
  auto* out = reinterpret_cast<uint8_t*>(frame.data());
  store<uint64_t>(out, payload.size());
  store(out + 8, masked_crc({out, 8}));
  copy_bytes(payload, out + kHeaderSize);
  store(out + kHeaderSize + payload.size(), masked_crc(payload));
  return frame;
}

}  // namespace fastread
