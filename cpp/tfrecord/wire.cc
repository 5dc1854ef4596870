#include "tfrecord/wire.h"

#include "base/error.h"

namespace fastread {
namespace {

constexpr int kDeepestGroup = 100;  // As in protobuf.

Bytes take_bytes(Bytes& message, uint64_t count) {
  if (count > message.size()) throw_malformed();
  const Bytes taken = message.first(count);
  message = message.subspan(count);
  return taken;
}

uint64_t take_varint(Bytes& message) {
  uint64_t value = 0;
  const uint8_t* end = message.data() + message.size();
  const uint8_t* next = read_varint(message.data(), end, value);
  if (next == nullptr) throw_malformed();
  message = {next, end};
  return value;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by kDeepestGroup.
Field take_nested_field(Bytes& message, int depth) {
  const uint64_t tag = take_varint(message);
  if (tag < 8 || tag > UINT32_MAX) throw_malformed();
  Field field{static_cast<uint32_t>(tag >> 3), static_cast<WireType>(tag & 7), {}};
  switch (field.type) {
    case WireType::kVarint: {
      const uint8_t* start = message.data();
      take_varint(message);
      field.value = {start, message.data()};
      return field;
    }
    case WireType::kFixed64:
    case WireType::kFixed32:
      field.value = take_bytes(message, field.type == WireType::kFixed64 ? 8 : 4);
      return field;
    case WireType::kDelimited:
      field.value = take_bytes(message, take_varint(message));
      return field;
    case WireType::kGroupStart:
      while (depth < kDeepestGroup) {
        const Field inner = take_nested_field(message, depth + 1);
        if (inner.type != WireType::kGroupEnd) continue;
        if (inner.number == field.number) return field;
        break;
      }
      break;
    case WireType::kGroupEnd:
      if (depth > 0) return field;
      break;
  }
  throw_malformed();
}

}  // namespace

void throw_malformed() {
  throw Fault(
      "the record is not a well-formed Example; if the file holds something else, read it with "
      "Record()");
}

Field take_any_field(Bytes& message) { return take_nested_field(message, 0); }

}  // namespace fastread
