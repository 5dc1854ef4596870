#include "writing/example_encoder.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <type_traits>

#include "base/varint.h"
#include "formats/tfrecord/frame.h"

namespace fastread::writing {
namespace {

constexpr size_t kPartBytes = 512 * kKiB;  // About what stays in one core's cache.
constexpr size_t kTileRows = 32;
constexpr size_t kLongestVarint = 10;
constexpr size_t kLongestFieldHead = 1 + kLongestVarint;
constexpr size_t kRecordOverhead = kFrameOverhead + kLongestFieldHead;

// Each put_ function writes so that its bytes end at `at`, and returns their start. It may
// overwrite this many bytes before that start.
constexpr size_t kOverwritten = 64;

inline uint8_t* put_varint(uint8_t* at, uint64_t value) {
  // As (bits + 6) / 7, for up to 64 bits.
  const size_t size = (static_cast<size_t>(std::bit_width(value | 1)) * 9 + 64) / 64;
  uint64_t word = (value & 0x000000000fffffff) | (value & 0x00fffffff0000000) << 4;
  word = (word & 0x00003fff00003fff) | (word & 0x0fffc0000fffc000) << 2;
  word = (word & 0x007f007f007f007f) | (word & 0x3f803f803f803f80) << 1;
  if (size <= 8) {
    store(at - 8, word << (64 - 8 * size) | kMoreBits >> 8);
    return at - size;
  }
  at[-1] = 1;
  store(at - size, word | kMoreBits);
  (at - size)[8] = static_cast<uint8_t>(value >> 56);  // Bit 63 says that a tenth byte follows.
  return at - size;
}

// Makes the bytes from `at` to `end` a delimited field.
inline uint8_t* put_field_head(uint8_t* at, const uint8_t* end, uint8_t number) {
  const auto size = static_cast<uint64_t>(end - at);
  if (size < 0x80) {
    *--at = static_cast<uint8_t>(size);
  } else {
    at = put_varint(at, size);
  }
  *--at = static_cast<uint8_t>(number << 3 | 2);
  return at;
}

uint8_t* put_text(uint8_t* at, std::string_view text) {
  copy_bytes(as_bytes(text), at - text.size());
  return put_field_head(at - text.size(), at, 1);
}

template <typename Number>
uint8_t* put_number(uint8_t* at, Number number, ListKind kind) {
  if constexpr (std::is_integral_v<Number>) {
    if (kind == ListKind::kInt64) return put_varint(at, static_cast<uint64_t>(number));
  }
  store(at - sizeof(float), static_cast<float>(number));
  return at - sizeof(float);
}

uint8_t* put_values(uint8_t* at, const FeatureValues values) {
  if (values.dtype == DType::kBytes) {
    for (size_t i = values.count; i-- > 0;) at = put_text(at, load<std::string_view>(values.at(i)));
    return at;
  }
  return with_number_reader(values.dtype, [at, values](auto read) {
    uint8_t* start = at;
    for (size_t i = values.count; i-- > 0;)
      start = put_number(start, read(values.at(i)), values.stored_as);
    return start;
  });
}

// Makes the values from `at` to `end` an entry of the map of features.
uint8_t* put_entry_head(uint8_t* at, const uint8_t* end, std::string_view key, ListKind kind) {
  if (kind != ListKind::kBytes && at != end) at = put_field_head(at, end, 1);
  if (kind != ListKind::kUnset) at = put_field_head(at, end, static_cast<uint8_t>(kind));
  return put_field_head(put_text(put_field_head(at, end, 2), key), end, 1);
}

uint8_t* put_entry(uint8_t* at, std::string_view key, const FeatureValues& values) {
  return put_entry_head(put_values(at, values), at, key, values.stored_as);
}

// A number's bytes lie at the end, and their count in the first byte.
using EncodedNumber = std::array<uint8_t, 16>;

void encode_numbers(const FeatureValues values, EncodedNumber* out, size_t out_stride) {
  with_number_reader(values.dtype, [=](auto read) {
    for (size_t i = 0; i < values.count; ++i) {
      EncodedNumber& number = out[i * out_stride];
      uint8_t* end = number.data() + number.size();
      number[0] = static_cast<uint8_t>(end - put_number(end, read(values.at(i)), values.stored_as));
    }
  });
}

// Copies of fixed sizes take a few instructions each, where any other would be a call.
template <typename Prefix>
uint8_t* put_scalar(uint8_t* at, const EncodedNumber& number,
                    const std::array<Prefix, kLongestVarint>& prefixes, size_t prefix_size) {
  constexpr size_t kHalf = sizeof(Prefix) / 2;
  const size_t size = number[0];
  const Prefix& prefix = prefixes[size - 1];
  std::memcpy(at - number.size(), number.data(), number.size());
  at -= size;
  std::memcpy(at - kHalf, &prefix[kHalf], kHalf);
  if (prefix_size > kHalf) std::memcpy(at - 2 * kHalf, prefix.data(), kHalf);
  return at - prefix_size;
}

// `put_entries(at)` writes the features, from the last to the first.
template <typename PutEntries>
uint8_t* put_record(uint8_t* at, const PutEntries& put_entries) {
  uint8_t* end = at - kFooterSize;
  at = put_field_head(put_entries(end), end, 1);
  const Bytes payload(at, end);
  store(end, masked_crc(payload));
  store_header(at - kHeaderSize, payload.size());
  return at - kHeaderSize;
}

size_t most_entry_bytes(std::string_view key, const FeatureValues& values) {
  size_t bytes = key.size() + 5 * kLongestFieldHead;
  if (values.dtype != DType::kBytes)
    return bytes + values.count * (values.stored_as == ListKind::kFloat ? 4 : kLongestVarint);
  for (size_t i = 0; i < values.count; ++i)
    bytes += kLongestFieldHead + load<std::string_view>(values.at(i)).size();
  return bytes;
}

}  // namespace

uint8_t* EncodingBuffer::end_of(size_t size) {
  size += kOverwritten;
  if (size > capacity_ || capacity_ > std::max(4 * size, 16 * kMiB)) {
    memory_.reset();
    capacity_ = 0;
    // NOLINTNEXTLINE(modernize-avoid-c-arrays)
    memory_ = std::make_unique_for_overwrite<uint8_t[]>(size_class(size));
    capacity_ = size_class(size);
  }
  return memory_.get() + capacity_;
}

Bytes encode_record(std::span<const NamedValues> features, EncodingBuffer& buffer) {
  size_t most_bytes = kRecordOverhead;
  for (const auto& [key, values] : features) most_bytes += most_entry_bytes(key, values);
  uint8_t* end = buffer.end_of(most_bytes);
  const uint8_t* start = put_record(end, [&](uint8_t* at) {
    for (size_t i = features.size(); i-- > 0;)
      at = put_entry(at, features[i].key, features[i].values);
    return at;
  });
  return {start, end};
}

BatchEncoder::BatchEncoder(std::span<const BatchColumn> columns) : columns_(columns) {
  if (columns.empty() || columns[0].rows() == 0) return;
  size_t uniform_bytes = kRecordOverhead;
  std::vector<const BatchColumn*> varying;
  for (const BatchColumn& column : columns) {
    scalars_.push_back(scalars_of(column));
    if (scalars_.back()) {
      uniform_bytes += scalars_.back()->prefix_size + kLongestVarint;
    } else if (column.is_uniform()) {
      uniform_bytes += most_entry_bytes(column.key(), column.row(0));
    } else {
      varying.push_back(&column);
    }
  }
  for (size_t row = 0; row < columns[0].rows(); ++row) {
    if (parts_.empty() || parts_.back().most_bytes >= kPartBytes) parts_.push_back({row, row, 0});
    Part& part = parts_.back();
    ++part.end_row;
    part.most_bytes += uniform_bytes;
    for (const BatchColumn* column : varying)
      part.most_bytes += most_entry_bytes(column->key(), column->row(row));
  }
}

std::unique_ptr<BatchEncoder::Scalars> BatchEncoder::scalars_of(const BatchColumn& column) {
  constexpr size_t kHeads = 10;  // Five fields, each with a tag and a length of one byte.
  const FeatureValues first = column.row(0);
  if (!column.is_uniform() || first.count != 1 || column.rows() < 16 ||
      column.key().size() + kHeads > sizeof(Prefix)) {
    return nullptr;
  }
  auto scalars = std::make_unique<Scalars>();
  scalars->values = first;
  scalars->values.stride = column.row(1).data - first.data;
  scalars->prefix_size = column.key().size() + kHeads;
  for (size_t size = 1; size <= kLongestVarint; ++size) {
    std::array<uint8_t, sizeof(Prefix) + kLongestVarint> entry{};
    uint8_t* number = entry.data() + sizeof(Prefix);
    put_entry_head(number, number + size, column.key(), first.stored_as);
    std::copy(entry.data(), number, scalars->prefixes[size - 1].begin());
  }
  return scalars;
}

Bytes BatchEncoder::encode(size_t part, EncodingBuffer& buffer) const {
  const auto [first_row, end_row, most_bytes] = parts_[part];
  uint8_t* end = buffer.end_of(most_bytes);
  uint8_t* start = end;
  const std::span scalars(scalars_);
  const size_t tile_rows = std::min(kTileRows, end_row - first_row);
  std::vector<EncodedNumber> tile(tile_rows * scalars.size());

  // A tile's scalars are encoded a column at a time, so that each dtype is looked at only once.
  for (size_t tile_end = end_row; tile_end > first_row;) {
    const size_t tile_start = tile_end - std::min(tile_rows, tile_end - first_row);
    for (size_t i = 0; i < scalars.size(); ++i) {
      if (!scalars[i]) continue;
      FeatureValues values = scalars[i]->values;
      values.data = values.at(tile_start);
      values.count = tile_end - tile_start;
      encode_numbers(values, &tile[i], scalars.size());
    }
    for (; tile_end > tile_start; --tile_end) {
      const size_t row = tile_end - 1;
      const EncodedNumber* numbers = &tile[(row - tile_start) * scalars.size()];
      start = put_record(start, [this, scalars, numbers, row](uint8_t* at) {
        for (size_t i = scalars.size(); i-- > 0;) {
          const Scalars* own = scalars[i].get();
          at = own != nullptr ? put_scalar(at, numbers[i], own->prefixes, own->prefix_size)
                              : put_entry(at, columns_[i].key(), columns_[i].row(row));
        }
        return at;
      });
    }
  }
  return {start, end};
}

}  // namespace fastread::writing
