#include "coco/coco_builder.h"

#include <charconv>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "base/text.h"

namespace fastread {
namespace {

std::string_view name_of(CocoList list) { return kCocoLists[static_cast<size_t>(list)]; }

// Some exporters write numbers as strings, so the kind of the value does not matter.
std::optional<double> number_in(std::string_view text) {
  double number = 0;
  const char* const end = std::to_address(text.end());
  const auto [stop, error] = std::from_chars(std::to_address(text.begin()), end, number);
  return error == std::errc() && stop == end ? std::optional(number) : std::nullopt;
}

std::string shown_id(std::string_view id) {
  constexpr size_t kLongest = 100;
  id = id.substr(0, kLongest);
  return !id.empty() && std::ranges::all_of(id, is_ascii_digit) ? std::string(id) : quote(id);
}

}  // namespace

void CocoBuilder::add(const CocoEntry& entry) {
  switch (entry.place.list) {
    case CocoList::kImages:
      add_image(entry);
      break;
    case CocoList::kAnnotations:
      add_annotation(entry);
      break;
    case CocoList::kCategories:
      add_category(entry);
      break;
  }
}

CocoFile CocoBuilder::finish() && {
  if (file_.images.empty())
    throw DataError({file_name_}, "the file's \"images\" is empty; export it with its images");
  std::vector<int64_t>& splits = file_.row_splits;
  splits.resize(file_.images.size() + 1);
  for (const Annotation& annotation : annotations_)
    ++splits[entry_of(*annotation.image, CocoList::kImages) + 1];
  std::partial_sum(splits.begin(), splits.end(), splits.begin());

  file_.boxes.resize(4 * annotations_.size());
  file_.categories_of.resize(annotations_.size());
  file_.crowds.resize(annotations_.size());
  std::vector<int64_t> next = splits;
  for (const Annotation& annotation : annotations_) {
    const auto at = static_cast<size_t>(next[entry_of(*annotation.image, CocoList::kImages)]++);
    std::ranges::copy(annotation.box, &file_.boxes[4 * at]);
    file_.categories_of[at] = entry_of(*annotation.category, CocoList::kCategories);
    file_.crowds[at] = annotation.crowd ? 1 : 0;
  }
  return std::move(file_);
}

void CocoBuilder::refuse(const CocoPlace& place, std::string_view problem) const {
  throw DataError({file_name_, place.offset, place.number},
                  concat(name_of(place.list), '[', place.number, "] ", problem));
}

void CocoBuilder::add_image(const CocoEntry& entry) {
  CocoImage image{define(images_, entry),
                  std::string(entry.fields[CocoEntry::kFileName].text_or_empty()),
                  std::string(entry.fields[CocoEntry::kUrl].text_or_empty())};
  if (image.file_name.empty() && image.url.empty())
    refuse(entry.place, R"(has neither a "file_name" nor a "coco_url"; add its file's name)");
  if (image.file_name.find('\0') != kNowhere || image.url.find('\0') != kNowhere)
    refuse(entry.place, "has a zero byte in its file's name; correct the name");
  const int64_t width = whole_number(entry, CocoEntry::kWidth, "width");
  const int64_t height = whole_number(entry, CocoEntry::kHeight, "height");
  // An exporter that does not know a size writes 0 or -1.
  if (width > 0 && height > 0) image.size = {width, height};
  file_.images.push_back(std::move(image));
}

void CocoBuilder::add_annotation(const CocoEntry& entry) {
  const std::array<float, 4> box = box_in(entry);
  if (entry.fields[CocoEntry::kId].given()) {
    const auto [known, is_new] =
        annotation_ids_.try_emplace(id_in(entry, CocoEntry::kId, "id").text, entry.place.number);
    if (!is_new) refuse_repeat(entry.place, known->first, known->second);
  }
  const auto use = [&](Targets& targets, CocoEntry::Field field, std::string_view name) {
    Targets::value_type& target = *targets.try_emplace(id_in(entry, field, name).text).first;
    if (!target.second.first_user) target.second.first_user = entry.place;
    return &target;
  };
  annotations_.push_back({use(images_, CocoEntry::kImageId, "image_id"),
                          use(categories_, CocoEntry::kCategoryId, "category_id"), box,
                          whole_number(entry, CocoEntry::kIsCrowd, "iscrowd") != 0});
}

void CocoBuilder::add_category(const CocoEntry& entry) {
  const CocoId id = define(categories_, entry);
  const CocoEntry::Value& name = entry.fields[CocoEntry::kName];
  file_.categories.push_back({id, name.given() ? name.text : id.text});
}

CocoId CocoBuilder::id_in(const CocoEntry& entry, CocoEntry::Field field,
                          std::string_view name) const {
  const auto& [kind, text] = entry.fields[field];
  if (kind == JsonValue::Kind::kString) return {text, true};
  if (kind != JsonValue::Kind::kNumber)
    refuse(entry.place, concat("has no ", quote(name), "; give it a number or a string"));
  // pandas writes whole numbers with a fraction of zeros.
  const size_t last = text.find_last_not_of('0');
  return {last != kNowhere && text[last] == '.' ? text.substr(0, last) : text, false};
}

CocoId CocoBuilder::define(Targets& targets, const CocoEntry& entry) const {
  CocoId id = id_in(entry, CocoEntry::kId, "id");
  std::optional<uint32_t>& known = targets[id.text].entry;
  if (known) refuse_repeat(entry.place, id.text, *known);
  known = entry.place.number;
  return id;
}

// An absent or blank value is 0.
int64_t CocoBuilder::whole_number(const CocoEntry& entry, CocoEntry::Field field,
                                  std::string_view name) const {
  const auto& [kind, text] = entry.fields[field];
  if (kind == JsonValue::Kind::kNull || (kind == JsonValue::Kind::kString && text.empty()))
    return 0;
  const std::optional<double> number = number_in(text);
  if (!number || !(std::abs(*number) <= INT32_MAX) || *number != std::floor(*number))
    refuse(entry.place, concat("has a ", quote(name), " that is not a whole number; correct it"));
  return static_cast<int64_t>(*number);
}

std::array<float, 4> CocoBuilder::box_in(const CocoEntry& entry) const {
  if (entry.box_values == 0) {
    std::string_view problem = "has no \"bbox\"; add [x, y, width, height], or remove the entry";
    if (entry.fields[CocoEntry::kCaption].given()) {
      problem =
          "is a caption, not a box; give a file such as instances_train2017.json, or read captions "
          "with fr.files(paths, features, columns=...)";
    } else if (entry.fields[CocoEntry::kSegments].given()) {
      problem = "is a panoptic annotation; give a file such as instances_train2017.json";
    }
    refuse(entry.place, problem);
  }
  std::array<float, 4> box{};
  for (size_t i = 0; i < box.size(); ++i) {
    const auto number = entry.box_values == box.size() ? number_in(entry.box[i]) : std::nullopt;
    if (!number)
      refuse(entry.place, "has a \"bbox\" that is not four numbers; write [x, y, width, height]");
    box[i] = static_cast<float>(*number);
  }
  return box;
}

uint32_t CocoBuilder::entry_of(const Targets::value_type& target, CocoList list) const {
  const auto& [entry, first_user] = target.second;
  if (entry) return *entry;
  const std::string_view what = list == CocoList::kImages ? "image" : "category";
  refuse(first_user.value_or(CocoPlace{}),
         concat("has the ", what, "_id ", shown_id(target.first), ", which is not among the ",
                quote(name_of(list)), "; add that ", what, ", or remove the annotation"));
}

void CocoBuilder::refuse_repeat(const CocoPlace& place, std::string_view id,
                                uint32_t earlier) const {
  refuse(place, concat("has the id ", shown_id(id), ", and so has ", name_of(place.list), '[',
                       earlier, "]; give each an id of its own, or remove the duplicate"));
}

}  // namespace fastread
