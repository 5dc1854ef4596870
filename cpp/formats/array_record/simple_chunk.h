// The data of a simple chunk: its codec, the records' sizes, and their payloads end to end. The
// last two are compressed apart. Any thread may call these.
#pragma once

#include <optional>
#include <vector>

#include "base/varint.h"
#include "formats/array_record/decompress.h"
#include "formats/array_record/layout.h"

namespace fastread::riegeli {

// The sizes of a chunk's records, taken one after another. For one thread.
class SizeList {
 public:
  // Returns false, and must not be used, unless there is a size for each of the header's records,
  // and they add up to its payload_bytes.
  bool decode(Codec codec, Bytes stored, const ChunkHeader& header);

  uint64_t front() const { return front_; }
  void pop() { next_ = read_varint(next_, varints_.data() + varints_.size(), front_); }

 private:
  std::vector<uint8_t> varints_;  // With a zero at the end, so that pop() can always read one.
  const uint8_t* next_ = nullptr;
  uint64_t front_ = 0;
};

// How many of the data's first bytes parse_simple_chunk() needs, given the first 11 or all.
uint64_t bytes_before_payloads(Bytes data);

struct Payloads {
  Codec codec;
  size_t begin;  // In the data.
};

// Decodes the sizes, and says where the compressed payloads start. Nothing if the data is bad.
std::optional<Payloads> parse_simple_chunk(Bytes data, const ChunkHeader& header, SizeList& sizes);

}  // namespace fastread::riegeli
