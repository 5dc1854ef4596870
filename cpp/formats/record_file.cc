#include "formats/record_file.h"

namespace fastread {
namespace {

constexpr uint64_t kBestDeflateRatio = 1032;
// The other formats can shrink data by any ratio that matters.
constexpr uint64_t kMostInflatedBytes = uint64_t{1} << 62;

}  // namespace

RecordFile::RecordFile(std::string name, std::string path, std::unique_ptr<Storage> storage,
                       const Container& container, RecordOptions options, const Poll& poll)
    : name_(std::move(name)),
      path_(std::move(path)),
      storage_(std::move(storage)),
      container_(container),
      framed_(dynamic_cast<const FramedContainer*>(&container)),
      chunked_(dynamic_cast<const ChunkedContainer*>(&container)),
      options_(options),
      stored_bytes_(storage_->stamp().size),
      largest_record_(options.max_record_bytes + container.framing_bytes()),
      start_(container.examine(storage_->head())),
      random_access_(compressed() ? nullptr : storage_->random_access()) {
  if (chunked_ != nullptr && storage_->has_ranges())
    chunk_summary_ = chunked_->summarize(*this, poll);
}

uint32_t RecordFile::fingerprint() const {
  return storage_->fingerprint() ^
         static_cast<uint32_t>(chunk_summary_ ? chunk_summary_->fingerprint : 0);
}

uint64_t RecordFile::most_bytes() const {
  if (!compressed()) return stored_bytes_;
  return is_deflate(compression()) ? stored_bytes_ * kBestDeflateRatio : kMostInflatedBytes;
}

std::unique_ptr<ByteStream> RecordFile::stream(uint64_t begin, uint64_t end, const Poll& poll,
                                               const ReadAhead& read_ahead) const {
  std::unique_ptr<ByteStream> bytes = storage_->stream(begin, end, poll, read_ahead);
  if (compressed()) return inflate_stream(std::move(bytes), compression(), salvaged());
  return bytes;
}

void RecordFile::refuse(uint64_t record_size) const {
  throw Fault(
      concat("the record claims ", record_size - container_.framing_bytes(),
             " bytes, over the limit of ", options_.max_record_bytes,
             "; if it really has them, raise max_record_bytes or FASTREAD_MAX_RECORD_BYTES"));
}

}  // namespace fastread
