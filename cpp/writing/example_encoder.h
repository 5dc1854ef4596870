// Encodes features as framed tf.train.Examples, with the bytes that protobuf would give.
//
// A message's length goes before the message. So records are written backwards, from their ends,
// and each value is read only once. Every value's list kind must have been chosen.
#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "writing/batch_column.h"

namespace fastread::writing {

// Memory to encode into, which is kept from one use to the next. For one thread at a time.
class EncodingBuffer {
 public:
  // Returns the end of at least `size` bytes. Earlier contents are lost.
  uint8_t* end_of(size_t size);

 private:
  std::unique_ptr<uint8_t[]> memory_;  // NOLINT(modernize-avoid-c-arrays): not cleared first.
  size_t capacity_ = 0;
};

// Returns one frame, which lies in `buffer`.
Bytes encode_record(std::span<const NamedValues> features, EncodingBuffer& buffer);

// Divides a batch into parts, which any number of threads may encode at once.
class BatchEncoder {
 public:
  // The columns must have equally many rows, and outlive the encoder.
  explicit BatchEncoder(std::span<const BatchColumn> columns);

  size_t parts() const { return parts_.size(); }

  // Returns the frames of a part's rows, end to end in `buffer`.
  Bytes encode(size_t part, EncodingBuffer& buffer) const;

 private:
  struct Part {
    size_t first_row = 0;
    size_t end_row = 0;
    size_t most_bytes = 0;
  };

  // All of a map entry that goes before its numbers, at the end of the array.
  using Prefix = std::array<uint8_t, 64>;

  // A shortcut for a column with one number in each row and a short key, as most tables have.
  struct Scalars {
    FeatureValues values;  // Of all rows.
    size_t prefix_size = 0;
    std::array<Prefix, 10> prefixes{};  // For a number of 1 to 10 bytes.
  };

  static std::unique_ptr<Scalars> scalars_of(const BatchColumn& column);

  std::span<const BatchColumn> columns_;
  std::vector<std::unique_ptr<Scalars>> scalars_;  // For each column; null if it has no shortcut.
  std::vector<Part> parts_;
};

}  // namespace fastread::writing
