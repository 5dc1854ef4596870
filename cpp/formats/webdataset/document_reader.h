// Reading JSON or MessagePack as a series of items, each with its path. Any thread may call these.
#pragma once

#include <string_view>

#include "base/arena.h"

namespace fastread {

inline constexpr size_t kMostDocumentDepth = 256;

struct DocumentItem {
  enum class Kind : uint8_t { kNull, kNumber, kString, kObject, kArray };

  Kind kind;
  // The names of the fields that lead to the item, each after a slash, as in "/meta/width". The
  // items of an array have the array's own path. It is valid during the visit alone.
  std::string_view path;
  // A number in decimal, "0" or "1" for a boolean, or a string without its escapes.
  std::string_view text;
  bool in_array;  // At any depth.
};

class DocumentVisitor {
 public:
  virtual ~DocumentVisitor() = default;
  // An object or array is visited before its contents.
  virtual void visit(const DocumentItem& item) = 0;
};

// Visits each item of a document. Their texts are valid until `arena` is reset, or the document is
// freed. Throws a Fault, worded to follow a key, for a malformed document and in a build without
// the format's library.
using DocumentReader = void (*)(Bytes document, Arena& arena, DocumentVisitor& visitor);

// Accepts what Python writes: NaN, Infinity, a byte order mark, and half a surrogate pair, which
// becomes U+FFFD.
void read_json(Bytes document, Arena& arena, DocumentVisitor& visitor);
// Binary and extension values are strings. A number that is a map's key is a name, in decimal.
void read_msgpack(Bytes document, Arena& arena, DocumentVisitor& visitor);

}  // namespace fastread
