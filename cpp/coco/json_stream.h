// Reading a JSON document of any size from a stream, in constant memory. Any thread may call this.
#pragma once

#include <string_view>

#include "base/parallel.h"
#include "io/byte_stream.h"

namespace fastread {

inline constexpr uint64_t kMostJsonStreamBytes = uint64_t{32} << 30;
// Throws the Fault for a document that is larger than kMostJsonStreamBytes.
[[noreturn]] void refuse_large_json();

struct JsonValue {
  enum class Kind : uint8_t { kNull, kNumber, kString, kObject, kArray };

  Kind kind;
  // The name of the field that holds the value. It is empty for the root, and within an array.
  std::string_view field;
  // A number as it is written, "0" or "1" for a boolean, or a string without its escapes.
  std::string_view text;
  size_t depth;     // The root is at 0.
  uint64_t offset;  // For an object or array, that of its opening bracket.
};

// The texts that a listener is given are valid during the call alone.
class JsonListener {
 public:
  virtual ~JsonListener() = default;
  // For an object or array, the result says whether its contents and its end are wanted.
  virtual bool begin(const JsonValue& value) = 0;
  // The end of the object or array at `depth`.
  virtual void end(size_t depth) = 0;
};

// Accepts NaN, Infinity and a byte order mark, as Python writes them. Throws a Fault for malformed
// JSON, for a document that passes a limit on size or nesting, and in a build without RapidJSON.
void stream_json(ByteStream& input, JsonListener& listener, const Poll& poll);

}  // namespace fastread
