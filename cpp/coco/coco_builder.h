// Checking the entries of a COCO file, and joining its annotations to their images and categories.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "coco/coco_file.h"
#include "coco/json_stream.h"

namespace fastread {

enum class CocoList : uint8_t { kImages, kAnnotations, kCategories };
inline constexpr std::array<std::string_view, 3> kCocoLists{"images", "annotations", "categories"};

struct CocoPlace {
  CocoList list = CocoList::kImages;
  uint32_t number = 0;  // Within the list. kMostJsonStreamBytes has no room for 2^32 entries.
  uint64_t offset = 0;
};

// One object of one of the lists, as it is written.
struct CocoEntry {
  enum Field : uint8_t {
    kId,
    kImageId,
    kCategoryId,
    kIsCrowd,
    kFileName,
    kUrl,
    kWidth,
    kHeight,
    kName,
    kCaption,
    kSegments,
    kFields
  };
  struct Value {
    JsonValue::Kind kind = JsonValue::Kind::kNull;  // Also for an absent field.
    std::string text;

    bool given() const { return kind != JsonValue::Kind::kNull; }
    std::string_view text_or_empty() const { return given() ? text : std::string_view(); }
  };

  CocoPlace place;
  std::array<Value, kFields> fields;
  std::array<std::string, 4> box;  // The first items of "bbox".
  size_t box_values = 0;           // How many items it has.
};

// Takes entries in any order. For one thread. What is wrong throws a DataError that names the
// entry.
class CocoBuilder {
 public:
  explicit CocoBuilder(std::string file_name) : file_name_(std::move(file_name)) {}

  void add(const CocoEntry& entry);
  CocoFile finish() &&;

  // `problem` is worded to follow the entry's name, as in "annotations[7] ".
  [[noreturn]] void refuse(const CocoPlace& place, std::string_view problem) const;

 private:
  // What is known of one id of an image or a category. It may be used before its entry comes.
  struct Target {
    std::optional<uint32_t> entry;
    std::optional<CocoPlace> first_user;
  };
  using Targets = std::unordered_map<std::string, Target>;

  struct Annotation {
    const Targets::value_type* image;
    const Targets::value_type* category;
    std::array<float, 4> box;
    bool crowd;
  };

  void add_image(const CocoEntry& entry);
  void add_annotation(const CocoEntry& entry);
  void add_category(const CocoEntry& entry);

  CocoId id_in(const CocoEntry& entry, CocoEntry::Field field, std::string_view name) const;
  CocoId define(Targets& targets, const CocoEntry& entry) const;
  int64_t whole_number(const CocoEntry& entry, CocoEntry::Field field, std::string_view name) const;
  std::array<float, 4> box_in(const CocoEntry& entry) const;
  uint32_t entry_of(const Targets::value_type& target, CocoList list) const;
  [[noreturn]] void refuse_repeat(const CocoPlace& place, std::string_view id,
                                  uint32_t earlier) const;

  std::string file_name_;
  CocoFile file_;
  Targets images_;
  Targets categories_;
  std::unordered_map<std::string, uint32_t> annotation_ids_;
  std::vector<Annotation> annotations_;
};

}  // namespace fastread
