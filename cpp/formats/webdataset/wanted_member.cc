#include "formats/webdataset/wanted_member.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/text.h"
#include "formats/webdataset/member_content.h"

namespace fastread {
namespace {

constexpr std::string_view kGzipEnding = ".gz";

Value text_value(Bytes bytes) { return {ValueKind::kBytes, Value::Form::kText, bytes}; }

}  // namespace

WantedMember::WantedMember(std::string extension)
    : extension_(std::move(extension)),
      gzip_extension_(extension_ + std::string(kGzipEnding)),
      star_(extension_.find('*')) {
  if (star_ != kNowhere) return;
  std::string_view format = extension_;
  if (format.ends_with(kGzipEnding)) format.remove_suffix(kGzipEnding.size());
  format.remove_prefix(format.rfind('.') + 1);
  if (format.ends_with("json") || format.ends_with("jsn")) read_document_ = read_json;
  if (is_among(format, {"mp", "msg", "msgpack"})) read_document_ = read_msgpack;
  if (is_among(format, {"ten", "tb", "tenbin"})) array_file_ = &kTenFile;
  if (format == "npz") array_file_ = &kNpzFile;
}

size_t WantedMember::add_part(std::string_view path) {
  if (read_document_ != nullptr) return fields_.add(path == "/" ? "" : path);
  array_names_.emplace_back(path.substr(1));
  return array_names_.size() - 1;
}

std::optional<Value> WantedMember::whole(const Sample& sample, Arena& arena) {
  try {
    if (!std::exchange(looked_up_, true)) content_ = look_up(sample, arena);
  } catch (const Fault& fault) {
    throw fault.under(sample.find(extension_) == nullptr && star_ == kNowhere ? gzip_extension_
                                                                              : extension_);
  }
  return content_;
}

std::optional<Value> WantedMember::part(size_t number, const Sample& sample, Arena& arena) {
  const std::optional<Value> content = whole(sample, arena);
  if (!content) return std::nullopt;
  const bool parsed = std::exchange(parsed_, true);
  if (read_document_ != nullptr) {
    if (!parsed) fields_.parse(read_document_, content->bytes(), extension_, arena);
    return fields_.value(number, arena);
  }
  try {
    if (!parsed) arrays_ = array_file_->entries(content->bytes());
    return array(array_names_[number], arena);
  } catch (const Fault& fault) {
    throw fault.under(extension_);
  }
}

std::set<std::string> WantedMember::list_parts(const Sample& sample, size_t most, Arena& arena) {
  std::set<std::string> paths;
  try {
    const std::optional<Value> content = has_parts() ? whole(sample, arena) : std::nullopt;
    if (!content) return paths;
    if (read_document_ != nullptr)
      return list_fields(read_document_, content->bytes(), most, arena);
    for (const ArrayEntry& entry : array_file_->entries(content->bytes())) {
      if (paths.size() < most) paths.insert("/" + entry.name);
    }
  } catch (const Fault&) {  // NOLINT(bugprone-empty-catch): only reading a part is an error.
  }
  return paths;
}

std::optional<Value> WantedMember::look_up(const Sample& sample, Arena& arena) const {
  if (extension_ == kSampleKey) {
    const MutableBytes copy = arena.take<uint8_t>(sample.key().size());
    copy_bytes(as_bytes(sample.key()), copy.data());
    return text_value(copy);
  }
  if (const auto* member = sample.find(extension_)) return text_value(content_of(*member, arena));
  if (const auto* member = sample.find(gzip_extension_))
    return text_value(inflated(content_of(*member, arena), arena));
  return star_ == kNowhere ? std::nullopt : numbered_members(sample, arena);
}

std::optional<Value> WantedMember::numbered_members(const Sample& sample, Arena& arena) const {
  const std::string_view before = std::string_view(extension_).substr(0, star_);
  const std::string_view after = std::string_view(extension_).substr(star_ + 1);
  // Without its leading zeros, a number sorts by its length and then by its digits.
  std::vector<std::tuple<size_t, std::string_view, const Sample::Member*>> found;
  for (const Sample::Member& member : sample.members()) {
    std::string_view number = member.extension;
    if (number.size() < extension_.size() || !number.starts_with(before) ||
        !number.ends_with(after))
      continue;
    number = number.substr(before.size(), number.size() - before.size() - after.size());
    if (!std::ranges::all_of(number, is_ascii_digit)) continue;
    number.remove_prefix(std::min(number.find_first_not_of('0'), number.size()));
    found.emplace_back(number.size(), number, &member);
  }
  if (found.empty()) return std::nullopt;
  std::ranges::sort(found);
  const std::span contents = arena.take<std::string_view>(found.size());
  for (size_t i = 0; i < found.size(); ++i)
    contents[i] = as_text(content_of(*std::get<2>(found[i]), arena));
  return string_list(contents, arena);
}

std::optional<Value> WantedMember::array(std::string_view name, Arena& arena) const {
  if (name.empty() && arrays_.size() > 1) {
    throw Fault(concat("has ", arrays_.size(), " arrays; name one, as in ",
                       quote(concat(extension_, '/', arrays_[0].name))));
  }
  const auto found =
      name.empty() ? arrays_.begin() : std::ranges::find(arrays_, name, &ArrayEntry::name);
  if (found == arrays_.end()) return std::nullopt;
  return text_value(array_file_->as_npy(*found, arena));
}

}  // namespace fastread
