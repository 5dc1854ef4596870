#include "formats/webdataset/document_fields.h"

#include <algorithm>

namespace fastread {
namespace {

using ItemKind = DocumentItem::Kind;

constexpr size_t kLongestPathListed = 200;

constexpr unsigned bit_of(ItemKind kind) { return 1U << static_cast<unsigned>(kind); }

bool is_below(std::string_view path, std::string_view parent) {
  return path.size() > parent.size() && path.starts_with(parent) && path[parent.size()] == '/';
}

size_t total_size(std::span<const std::string_view> items) {
  size_t size = 0;
  for (const std::string_view item : items) size += item.size();
  return size;
}

// Numbers stay text, so that each column reads them exactly as its own type.
Value number_list(std::span<const std::string_view> numbers, Arena& arena) {
  const MutableBytes out = arena.take<uint8_t>(total_size(numbers) + numbers.size());
  size_t size = 0;
  for (const std::string_view number : numbers) {
    copy_bytes(as_bytes(number), &out[size]);
    size += number.size();
    out[size++] = ',';
  }
  return {ValueKind::kBytes, Value::Form::kText, out.first(size - 1)};
}

class PathLister final : public DocumentVisitor {
 public:
  PathLister(std::set<std::string>& paths, size_t most) : paths_(paths), most_(most) {}

  void visit(const DocumentItem& item) override {
    if (item.kind == ItemKind::kObject || item.path.empty()) return;
    if (paths_.size() < most_ && item.path.size() <= kLongestPathListed) paths_.emplace(item.path);
  }

 private:
  std::set<std::string>& paths_;
  size_t most_;
};

}  // namespace

Value string_list(std::span<const std::string_view> strings, Arena& arena) {
  constexpr uint8_t kTag = 1 << 3 | static_cast<uint8_t>(WireType::kDelimited);
  constexpr size_t kMostFraming = 11;  // The tag, and the varint of a size.
  const MutableBytes out = arena.take<uint8_t>(total_size(strings) + kMostFraming * strings.size());
  size_t size = 0;
  for (const std::string_view string : strings) {
    out[size++] = kTag;
    size_t length = string.size();
    for (; length >= 0x80; length >>= 7) out[size++] = static_cast<uint8_t>(length | 0x80);
    out[size++] = static_cast<uint8_t>(length);
    copy_bytes(as_bytes(string), out.data() + size);
    size += string.size();
  }
  return {ValueKind::kBytes, Value::Form::kList, out.first(size)};
}

size_t DocumentFields::add(std::string_view path) {
  const auto known = std::ranges::find(fields_, path, &WantedField::path);
  if (known != fields_.end()) return static_cast<size_t>(known - fields_.begin());
  WantedField added{std::string(path)};
  for (WantedField& other : fields_) {
    other.has_wanted_children |= is_below(path, other.path);
    added.has_wanted_children |= is_below(other.path, path);
  }
  fields_.push_back(std::move(added));
  return fields_.size() - 1;
}

void DocumentFields::parse(DocumentReader read, Bytes document, std::string_view extension,
                           Arena& arena) {
  extension_ = extension;
  is_json_ = read == read_json;
  for (WantedField& field : fields_) field.kinds = 0;
  try {
    read(document, arena, *this);
  } catch (const Fault& fault) {
    throw fault.under(std::string(extension));
  }
}

void DocumentFields::visit(const DocumentItem& item) {
  const auto field = std::ranges::find(fields_, item.path, &WantedField::path);
  if (field == fields_.end()) return;
  // Of a name that comes twice in one object, the last counts, as in Python.
  if (field->kinds == 0 || !item.in_array) {
    field->kinds = 0;
    field->items.clear();
  }
  field->kinds |= bit_of(item.kind);
  field->is_list = item.in_array || item.kind == ItemKind::kArray;
  if (item.kind == ItemKind::kNumber || item.kind == ItemKind::kString)
    field->items.push_back(item.text);
}

std::optional<Value> DocumentFields::value(size_t field, Arena& arena) const {
  const auto& [path, has_wanted_children, kinds, is_list, items] = fields_[field];
  if (kinds == 0 || (kinds == bit_of(ItemKind::kNull) && !is_list)) return std::nullopt;
  const unsigned held = kinds & ~bit_of(ItemKind::kArray);
  if (held == 0) return Value();  // An empty list suits a column of any type.
  if (held == bit_of(ItemKind::kNumber) || held == bit_of(ItemKind::kString)) {
    if (!is_list) return Value(ValueKind::kBytes, Value::Form::kText, as_bytes(items[0]));
    return held == bit_of(ItemKind::kNumber) ? number_list(items, arena)
                                             : string_list(items, arena);
  }
  const std::string key = concat(extension_, path);
  if (held != bit_of(ItemKind::kObject)) {
    throw Fault(
        "is a list with nulls, or with items of several types; read the whole member with Bytes()",
        key);
  }
  // Boxes asks both for a key and for the sides below it, and takes whichever the sample has.
  if (has_wanted_children) return std::nullopt;
  throw Fault(concat("is a ", is_json_ ? "JSON object" : "MessagePack map",
                     "; name one of its fields, as in ", quote(key + "/name"),
                     ", or read the whole member with Bytes()"),
              key);
}

std::set<std::string> list_fields(DocumentReader read, Bytes document, size_t most, Arena& arena) {
  std::set<std::string> paths;
  PathLister lister(paths, most);
  try {
    read(document, arena, lister);
  } catch (const Fault&) {  // NOLINT(bugprone-empty-catch): only reading a field is an error.
  }
  return paths;
}

}  // namespace fastread
