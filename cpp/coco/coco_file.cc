#include "coco/coco_file.h"

#include "coco/coco_builder.h"
#include "coco/json_stream.h"
#include "io/inflate.h"
#include "net/remote_file.h"

namespace fastread {
namespace {

using JsonKind = JsonValue::Kind;

// The fields of an entry, in the order of CocoEntry::Field.
constexpr std::array<std::string_view, CocoEntry::kFields> kFieldNames{
    "id",    "image_id", "category_id", "iscrowd", "file_name",    "coco_url",
    "width", "height",   "name",        "caption", "segments_info"};

// Finds the entries of the three lists, which may come in any order, and hands each to a builder.
class EntryFinder final : public JsonListener {
 public:
  explicit EntryFinder(CocoBuilder& builder) : builder_(builder) {}

  bool begin(const JsonValue& value) override {
    switch (value.depth) {
      case kRootDepth:
        return begin_root(value);
      case kListDepth:
        return begin_list(value);
      case kEntryDepth:
        return begin_entry(value);
      case kFieldDepth:
        return begin_field(value);
      default:
        add_to_box(value);
        return false;
    }
  }

  void end(size_t depth) override {
    if (depth == kEntryDepth) {
      builder_.add(entry_);
      ++entry_.place.number;
    }
    if (depth == kRootDepth && !seen_[static_cast<size_t>(CocoList::kImages)])
      throw Fault(
          "the file has no \"images\", so it is not a COCO file; export the dataset as COCO");
  }

 private:
  static constexpr size_t kRootDepth = 0;
  static constexpr size_t kListDepth = 1;
  static constexpr size_t kEntryDepth = 2;
  static constexpr size_t kFieldDepth = 3;

  static bool begin_root(const JsonValue& value) {
    if (value.kind == JsonKind::kObject) return true;
    throw Fault(concat("the file is ", value.kind == JsonKind::kArray ? "a list" : "a single value",
                       ", not a COCO dataset with \"images\"; if it holds a detector's results, "
                       "give the file of ground truth instead, and otherwise export as COCO"));
  }

  bool begin_list(const JsonValue& value) {
    const auto list =
        static_cast<size_t>(std::ranges::find(kCocoLists, value.field) - kCocoLists.begin());
    if (list == kCocoLists.size() || value.kind == JsonKind::kNull) return false;
    if (value.kind != JsonKind::kArray)
      throw Fault(
          concat("the file has ", quote(value.field), " that is not a list; export it as COCO"));
    if (std::exchange(seen_[list], true))
      throw Fault(concat("the file has ", quote(value.field), " twice; join the two lists"));
    entry_.place = {static_cast<CocoList>(list)};
    return true;
  }

  bool begin_entry(const JsonValue& value) {
    entry_.place.offset = value.offset;
    if (value.kind != JsonKind::kObject)
      builder_.refuse(entry_.place, "is not an object with an \"id\"; export the file as COCO");
    for (CocoEntry::Value& field : entry_.fields) field.kind = JsonKind::kNull;
    entry_.box_values = 0;
    return true;
  }

  bool begin_field(const JsonValue& value) {
    if (value.field == "bbox") {
      entry_.box_values = value.kind == JsonKind::kObject || !value.text.empty() ? kNoBox : 0;
      return value.kind == JsonKind::kArray;
    }
    const auto field =
        static_cast<size_t>(std::ranges::find(kFieldNames, value.field) - kFieldNames.begin());
    if (field != kFieldNames.size()) {
      entry_.fields[field].kind = value.kind;
      entry_.fields[field].text = value.text;
    }
    return false;
  }

  void add_to_box(const JsonValue& value) {
    if (entry_.box_values < entry_.box.size()) entry_.box[entry_.box_values] = value.text;
    ++entry_.box_values;
  }

  // Stands for a "bbox" that is neither a list nor absent.
  static constexpr size_t kNoBox = 1;

  CocoBuilder& builder_;
  CocoEntry entry_;
  std::array<bool, kCocoLists.size()> seen_{};
};

}  // namespace

CocoFile parse_coco(ByteStream& input, const std::string& name, const Poll& poll) {
  CocoBuilder builder(name);
  EntryFinder finder(builder);
  try {
    stream_json(input, finder, poll);
  } catch (const Fault& fault) {
    throw fault.at({name});
  }
  return std::move(builder).finish();
}

CocoFile read_coco(const std::string& path, const Http* http, const Poll& poll) {
  try {
    const std::unique_ptr<Storage> storage =
        http != nullptr ? open_remote_file(*http, path, poll) : open_local_file(path);
    std::unique_ptr<ByteStream> input = storage->stream(0, storage->stamp().size, poll, {});
    if (storage->size() > kMostJsonStreamBytes) refuse_large_json();
    // No JSON document starts like a compressed file.
    if (const Compression format = compression_of(storage->head()); format != Compression::kNone)
      input = inflate_stream(std::move(input), format);
    return parse_coco(*input, path, poll);
  } catch (const Fault& fault) {
    throw fault.at({path});
  }
}

}  // namespace fastread
