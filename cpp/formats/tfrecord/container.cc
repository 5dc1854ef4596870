// TFRecord as a container. A record is one frame, and its payload is usually an Example.
#include "formats/container.h"

#include "formats/tfrecord/frame.h"
#include "formats/tfrecord/salvager.h"

namespace fastread {
namespace {

class TfRecordContainer final : public FramedContainer {
 public:
  const ValueFormat& values() const override { return example_format(); }
  uint64_t framing_bytes() const override { return kFrameOverhead; }
  std::string_view index_suffix() const override { return ".index"; }
  std::string_view cure_for_damage() const override { return kFrameCure; }

  Start examine(Bytes head) const override {
    // The checksum is asked first, because a length can begin with a compressor's magic bytes.
    const std::optional<uint64_t> length = corrected_length(head);
    if (!length) return {compression_of(head)};
    return {Compression::kNone, std::min(*length, UINT64_MAX - kFrameOverhead) + kFrameOverhead};
  }

  uint64_t record_size(Lookahead& bytes, uint64_t offset, uint64_t remaining) const override {
    const Bytes header = bytes.peek(0, kHeaderSize);
    return header.empty() ? 0 : frame_size(header, offset, remaining);
  }

  std::optional<Bytes> payload(Bytes record, uint64_t offset) const override {
    if (frame_size(record, offset, UINT64_MAX) != record.size()) return std::nullopt;
    return payload_of(record);
  }

  void verify(Bytes record, const KnownCrcs& crcs) const override {
    if (!payload_matches_checksum(record, crcs)) throw Fault(std::string(kBadPayload));
  }

  bool can_find_records() const override { return true; }
  size_t find_record(Bytes bytes, uint64_t longest) const override {
    return find_header(bytes, longest);
  }

  std::unique_ptr<Salvager> salvage(const RecordFile& file, uint64_t offset, const Poll& poll,
                                    const ReadAhead& read_ahead) const override {
    return std::make_unique<FrameSalvager>(file, offset, poll, read_ahead);
  }
};

const ContainerKind kTfRecords("tfrecords", container_instance<TfRecordContainer>);

}  // namespace

}  // namespace fastread
