// Framing a payload as a TFRecord.
#pragma once

#include <string>

#include "formats/tfrecord/frame.h"

namespace fastread {

inline std::string make_frame(Bytes payload) {
  std::string frame(payload.size() + kFrameOverhead, '\0');
  auto* out = reinterpret_cast<uint8_t*>(frame.data());
  store_header(out, payload.size());
  copy_bytes(payload, out + kHeaderSize);
  store(out + kHeaderSize + payload.size(), masked_crc(payload));
  return frame;
}

}  // namespace fastread
