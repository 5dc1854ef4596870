// WebDataset as a container. A record is one sample: a run of tar members with the same key. It
// takes in the members that belong to no sample, up to the first header of the next sample.
#include "formats/container.h"

#include "formats/webdataset/salvager.h"
#include "formats/webdataset/sample.h"
#include "formats/webdataset/sample_parser.h"

namespace fastread {
namespace {

// Returns the size of the sample that the walker starts at, or 0 if no sample is left.
uint64_t sample_size(TarWalker& walker, uint64_t remaining) {
  std::string key;  // No sample's key is empty.
  uint64_t at = 0;
  while (const std::optional<TarMember> member = walker.member_at(at)) {
    if (const std::optional<MemberName> name = sample_name_of(*member)) {
      if (key.empty()) key = name->key;
      if (key != name->key) return at;
    }
    walker.expect_whole(*member, at, remaining);
    at = member->end();
  }
  walker.expect_only_padding(at);
  return key.empty() ? 0 : at;
}

class WebDatasetContainer final : public FramedContainer {
 public:
  const ValueFormat& values() const override { return sample_format(); }
  uint64_t framing_bytes() const override { return kTarBlock; }
  std::string_view index_suffix() const override { return ".samples"; }
  std::string_view cure_for_damage() const override { return kTarCure; }

  Start examine(Bytes head) const override {
    // A tar starts with a file's name, and names such as "80.jpg" pass for a ZLIB header.
    const Compression guess = compression_of(head);
    return {guess == Compression::kZlib ? Compression::kNone : guess};
  }

  uint64_t record_size(Lookahead& bytes, uint64_t offset, uint64_t remaining) const override {
    TarWalker walker(bytes, offset);
    return sample_size(walker, remaining);
  }

  std::optional<Bytes> payload(Bytes record, uint64_t /*offset*/) const override {
    TarWalker walker(record, /*check_checksums=*/true);
    try {
      if (sample_size(walker, record.size()) == record.size()) return record;
    } catch (const Fault&) {  // NOLINT(bugprone-empty-catch)
      // These headers were sound when the record was found, so the file has changed since.
    }
    return std::nullopt;
  }

  // A header may be in the middle of its sample, but the next sample is then found as usual.
  bool can_guess_records() const override { return true; }
  size_t find_record(Bytes bytes, uint64_t /*longest*/) const override {
    return find_tar_header(bytes);
  }

  std::unique_ptr<Salvager> salvage(const RecordFile& file, uint64_t offset, const Poll& poll,
                                    const ReadAhead& read_ahead) const override {
    return salvage_samples(file, offset, poll, read_ahead);
  }
};

const ContainerKind kWebDataset("webdataset", container_instance<WebDatasetContainer>);

}  // namespace
}  // namespace fastread
