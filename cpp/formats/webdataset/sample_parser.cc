#include "formats/webdataset/sample_parser.h"

#include <algorithm>

#include "base/text.h"
#include "formats/webdataset/wanted_member.h"

namespace fastread {
namespace {

// JSON with ids for names would otherwise fill a listing without end.
constexpr size_t kMostFieldsListed = 1000;

class SampleParser final : public ValueParser {
 public:
  explicit SampleParser(const KeySet& keys) {
    for (const std::string& key : keys.values.keys()) {
      std::vector<Alternative>& alternatives = slots_.emplace_back();
      for (const std::string_view name : split_at(key, ";")) add_alternative(name, alternatives);
    }
  }

  void parse(Bytes record, RowValues out) override {
    sample_.read(record);
    for (WantedMember& member : members_) member.start_sample();
    for (size_t slot = 0; slot < slots_.size(); ++slot) out.values[slot] = first_of(slots_[slot]);
    std::ranges::fill(out.sequences, Value());
  }

  void release() override { arena_.reset(); }

 private:
  struct Alternative {
    size_t member;
    std::optional<size_t> part;
  };

  void add_alternative(std::string_view name, std::vector<Alternative>& alternatives) {
    name.remove_prefix(std::min(name.find_first_not_of(' '), name.size()));
    if (name.starts_with('.')) name.remove_prefix(1);
    const size_t slash = name.find('/');
    const std::string extension = lower_case(name.substr(0, slash));
    if (slash != kNowhere && !WantedMember(extension).has_parts()) return;
    const auto known = std::ranges::find(members_, extension, &WantedMember::extension);
    Alternative& added = alternatives.emplace_back(
        Alternative{static_cast<size_t>(known - members_.begin()), std::nullopt});
    if (known == members_.end()) members_.emplace_back(extension);
    if (slash != kNowhere) added.part = members_[added.member].add_part(name.substr(slash));
  }

  Value first_of(std::span<const Alternative> alternatives) {
    for (const auto& [number, part] : alternatives) {
      WantedMember& member = members_[number];
      const std::optional<Value> value =
          part ? member.part(*part, sample_, arena_) : member.whole(sample_, arena_);
      if (value) return *value;
    }
    return {};
  }

  std::vector<WantedMember> members_;
  std::vector<std::vector<Alternative>> slots_;
  Sample sample_;
  Arena arena_;
};

class SampleFormat final : public ValueFormat {
 public:
  std::unique_ptr<ValueParser> make_parser(const KeySet& keys) const override {
    return std::make_unique<SampleParser>(keys);
  }

  void list_keys(Bytes record, KeyListing& listing) const override {
    Sample sample;
    sample.read(record);
    listing.values.emplace(kSampleKey);
    Arena arena;
    for (const Sample::Member& member : sample.members()) {
      listing.values.insert(member.extension);
      if (listing.size() >= kMostFieldsListed) continue;
      // Under the name with ".gz", the member is read as stored, and so has no parts.
      const std::string name = member.extension.substr(
          0, member.extension.size() - (member.extension.ends_with(".gz") ? 3 : 0));
      for (const std::string& path :
           WantedMember(name).list_parts(sample, kMostFieldsListed, arena))
        listing.values.insert(name + path);
    }
  }
};

}  // namespace

const ValueFormat& sample_format() {
  // Never destroyed, since workers may still run at exit.
  static const auto* const format = new SampleFormat();
  return *format;
}

}  // namespace fastread
