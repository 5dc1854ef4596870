// The fields of a JSON or MessagePack member, as values.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "formats/webdataset/document_reader.h"
#include "values/value.h"

namespace fastread {

// Finds the wanted fields of one document after another, each in one pass. For one thread.
//
// A field's value is all the numbers or strings at its path, so nested arrays are flattened, and a
// path through an array of objects collects that field of each.
class DocumentFields final : DocumentVisitor {
 public:
  // Returns the number of the field with this DocumentItem::path.
  size_t add(std::string_view path);

  // A malformed document throws a Fault that blames the member's `extension`.
  void parse(DocumentReader read, Bytes document, std::string_view extension, Arena& arena);
  // Nothing if the latest document lacks the field, or has null for it. The value is valid until
  // the arena, which must be that of parse(), is reset. A field that holds no value throws a Fault.
  std::optional<Value> value(size_t field, Arena& arena) const;

 private:
  struct WantedField {
    std::string path;
    bool has_wanted_children = false;

    // What the latest document has at the path.
    unsigned kinds = 0;  // A bit for each DocumentItem::Kind.
    bool is_list = false;
    std::vector<std::string_view> items = {};
  };

  void visit(const DocumentItem& item) override;

  std::vector<WantedField> fields_;
  std::string_view extension_;
  bool is_json_ = true;
};

// Copies the strings into the arena, as a BytesList message.
Value string_list(std::span<const std::string_view> strings, Arena& arena);

// The paths of up to `most` fields that could be read. A malformed document has none past the
// error.
std::set<std::string> list_fields(DocumentReader read, Bytes document, size_t most, Arena& arena);

}  // namespace fastread
