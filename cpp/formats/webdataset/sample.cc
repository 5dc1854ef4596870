#include "formats/webdataset/sample.h"

#include <algorithm>

#include "base/text.h"

namespace fastread {
namespace {

// Such as "__meta__/info.json". WebDataset keeps those names for data about the whole archive.
bool is_metadata(std::string_view path) {
  if (!path.starts_with("__")) return false;
  const std::string_view first = path.substr(0, path.find('/'));
  return first.size() >= 4 && first.ends_with("__");
}

}  // namespace

std::optional<MemberName> sample_name_of(const TarMember& member) {
  const std::string_view path = member.name;
  const size_t start = path.rfind('/') + 1;
  const size_t dot = path.find('.', start);
  if (!member.is_file || dot == kNowhere || dot == start || is_metadata(path)) return std::nullopt;
  const std::string_view file = path.substr(start);
  if (file == "Thumbs.db" || file == "desktop.ini") return std::nullopt;
  return MemberName{path.substr(0, dot), path.substr(dot + 1)};
}

void Sample::read(Bytes record) {
  count_ = 0;
  TarWalker walker(record, /*check_checksums=*/false);  // Container::payload() has checked them.
  for (uint64_t at = 0; at < record.size();) {
    const std::optional<TarMember> member = walker.member_at(at);
    if (!member || member->end() > record.size())
      throw Fault("the file changed while it was being read; make the source again");
    at = member->end();
    const std::optional<MemberName> name = sample_name_of(*member);
    if (!name) continue;
    if (count_ == 0) key_ = name->key;
    if (count_ == members_.size()) members_.emplace_back();
    members_[count_++] = {lower_case(name->extension), record.subspan(member->data, member->size),
                          member->sparse,
                          record.subspan(member->sparse.map, member->sparse.map_size)};
  }
  const std::span found = std::span(members_).first(count_);
  const auto out_of_order = [](const Member& a, const Member& b) {
    return a.extension >= b.extension;
  };
  if (std::ranges::adjacent_find(found, out_of_order) == found.end()) return;
  std::ranges::sort(found, {}, &Member::extension);
  if (const auto twice = std::ranges::adjacent_find(found, out_of_order); twice != found.end()) {
    throw Fault(concat("the sample ", quote(key_), " has two members with the extension ",
                       quote(twice->extension), "; remove or rename one"));
  }
}

const Sample::Member* Sample::find(std::string_view extension) const {
  const std::span all = members();
  const auto found = std::ranges::find(all, extension, &Member::extension);
  return found == all.end() ? nullptr : &*found;
}

}  // namespace fastread
