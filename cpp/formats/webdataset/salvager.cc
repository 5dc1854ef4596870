#include "formats/webdataset/salvager.h"

#include <algorithm>
#include <utility>

#include "formats/webdataset/damaged_bytes.h"
#include "formats/webdataset/sample.h"

namespace fastread {
namespace {

// Whether a name that a header holds may be a stand-in for one in a lost PAX or long-name header.
// Writers shorten a long name, replace what is not ASCII, and put a sparse file in a new folder.
bool may_be_stand_in(std::string_view name) {
  constexpr size_t kLongName = 90;
  return name.size() >= kLongName || name.find("GNUSparseFile") != std::string_view::npos ||
         std::ranges::any_of(name, [](char c) { return c == '?' || (c & 0x80) != 0; });
}

class SampleSalvager final : public Salvager {
 public:
  SampleSalvager(const RecordFile& file, uint64_t offset, const Poll& poll,
                 const ReadAhead& read_ahead)
      : file_(file), poll_(poll), bytes_(file, offset, poll, read_ahead) {}

  Bytes next() override {
    bytes_.drop(std::exchange(sample_size_, 0));
    Damage lost{bytes_.offset(), 0, {}};
    for (bool at_sample_start = true;; poll_()) {
      try {
        if (!at_sample_start) drop_to_sample_start();
        lost.size = lost.size ? std::optional(bytes_.offset() - lost.offset) : std::nullopt;
        sample_size_ = whole_sample();
        if (sample_size_ != 0 || !bytes_.has_break()) break;
      } catch (const Fault& fault) {
        if (bytes_.storage_failed()) throw;
        if (lost.problem.empty()) lost.problem = fault.what();
      }
      at_sample_start = false;
      if (drop_to_header(lost)) continue;
      if (lost.size) lost.size = bytes_.offset() - lost.offset;
      break;
    }
    if (!lost.problem.empty()) {
      met_damage_ = true;
      file_.options().damage->add(file_.path(), file_.name(), lost);
    }
    return bytes_.peek(0, sample_size_).first(sample_size_);
  }

  uint64_t offset() const override { return bytes_.offset(); }
  bool met_damage() const override { return met_damage_; }

 private:
  // The size of the sample at offset(), or 0 if the archive ends with no further one. Throws unless
  // a sound header of another sample, or the end of the archive, shows that the sample is whole.
  uint64_t whole_sample() {
    TarWalker walker(bytes_, bytes_.offset());
    std::string key;
    for (sound_bytes_ = 0;;) {
      const uint64_t at = sound_bytes_;
      const std::optional<TarMember> member = walker.member_at(at);
      if (!member) {
        const size_t zeros = walker.expect_only_padding(at);
        if (zeros < kTarBlock && at != 0) {
          throw Fault(
              concat("the file ends without the zeros that end an archive, so its last "
                     "sample may have lost a member; ",
                     kTarCure));
        }
        return key.empty() ? 0 : at;
      }
      if (const std::optional<MemberName> name = sample_name_of(*member)) {
        if (key.empty()) key = name->key;
        if (key != name->key) return at;
      }
      file_.expect_allowed(member->end());
      walker.expect_whole(*member, at);
      sound_bytes_ = member->end();
    }
  }

  // Drops the sample whose member starts at offset(), since damage may have taken its first
  // members.
  void drop_to_sample_start() {
    std::string key = std::exchange(refused_key_, {});
    sound_bytes_ = 0;
    for (bool first = key.empty();; first = false, poll_()) {
      TarWalker walker(bytes_, bytes_.offset());
      const std::optional<TarMember> member = walker.member_at(0);
      if (!member) return;
      const bool unsure = first && member->data == kTarBlock && may_be_stand_in(member->name);
      if (const std::optional<MemberName> name = sample_name_of(*member); name && !unsure) {
        if (key.empty()) key = name->key;
        if (key != name->key) return;
      }
      bytes_.drop(member->end());
    }
  }

  // Moves past the sound members and the damage that follows them, to the next header. Returns
  // false at the end of the file.
  bool drop_to_header(Damage& lost) {
    bytes_.drop(std::exchange(sound_bytes_, 0));
    drop_refused_member();
    while (true) {
      const Bytes bytes = bytes_.peek(0, kTarBlock);
      size_t at = 0;
      while (at + kTarBlock <= bytes.size() &&
             !is_tar_header(bytes.subspan(at), (bytes_.offset() + at) % kTarBlock == 0))
        ++at;
      bytes_.drop(at);
      if (at != 0 || bytes.size() < kTarBlock) refused_key_.clear();
      if (at + kTarBlock <= bytes.size()) return true;
      if (at != 0) continue;
      if (!bytes_.has_break()) {
        bytes_.drop(bytes.size());
        return false;
      }
      const std::string problem = bytes_.pass_break();
      if (std::exchange(lost.size, std::nullopt)) lost.problem = problem;
    }
  }

  // Drops the whole member at offset() if its headers are sound, so that its data is not searched
  // for headers. Otherwise drops one byte.
  void drop_refused_member() {
    uint64_t size = 1;
    try {
      TarWalker walker(bytes_, bytes_.offset());
      if (const std::optional<TarMember> member = walker.member_at(0)) {
        size = member->end();
        if (const std::optional<MemberName> name = sample_name_of(*member))
          refused_key_ = name->key;
      }
    } catch (const Fault&) {
      if (bytes_.storage_failed()) throw;
    }
    bytes_.drop(size);
  }

  const RecordFile& file_;
  const Poll& poll_;
  DamagedBytes bytes_;
  uint64_t sample_size_ = 0;  // Of the sample that next() returned last.
  uint64_t sound_bytes_ = 0;  // How far whole_sample() has found whole members.
  // The sample of the member that drop_refused_member() dropped, if a header follows at once.
  std::string refused_key_;
  bool met_damage_ = false;
};

}  // namespace

std::unique_ptr<Salvager> salvage_samples(const RecordFile& file, uint64_t offset, const Poll& poll,
                                          const ReadAhead& read_ahead) {
  return std::make_unique<SampleSalvager>(file, offset, poll, read_ahead);
}

}  // namespace fastread
