#include "net/remote_file.h"

#include "base/hash.h"
#include "kernels/kernels.h"
#include "net/remote_stream.h"

namespace fastread {
namespace {

constexpr uint64_t kLargestRemoteFile = uint64_t{1} << 50;  // Stands for a size that is not told.
// A stream works with less memory, but spends most of its time on round trips.
constexpr uint64_t kUsefulStreamBytes = 2 * kMiB;

class RemoteFile final : public Storage {
 public:
  RemoteFile(const Http& http, std::string url, const Poll& poll)
      : object_(http, std::move(url), poll),
        // A hash of the ETag or Last-Modified stands for the time.
        stamp_{std::min(object_.version().size, kLargestRemoteFile),
               static_cast<int64_t>(hash_text(object_.version().validator()))} {}

  std::optional<uint64_t> size() const override {
    return stamp_.size == kLargestRemoteFile ? std::nullopt : std::optional(stamp_.size);
  }
  FileStamp stamp() const override { return stamp_; }
  uint32_t fingerprint() const override { return kernels().crc32c(head()); }
  Bytes head() const override { return object_.head(); }
  std::string cache_key() const override { return object_.index_key(); }
  bool has_version() const override { return !object_.version().validator().empty(); }
  void expect_unchanged() const override {}  // Every reply is checked against the version.

  bool has_ranges() const override { return object_.version().ranges; }
  std::unique_ptr<ByteStream> stream(uint64_t begin, uint64_t end, const Poll& poll,
                                     const ReadAhead& read_ahead) const override {
    return remote_stream(object_, poll, read_ahead, begin, end);
  }
  const RandomAccess* random_access() const override { return nullptr; }
  bool remote() const override { return true; }
  bool prefers_sequential_reads() const override { return true; }
  size_t most_streams() const override {
    return object_.http().options().buffer_bytes / kUsefulStreamBytes;
  }

 private:
  RemoteObject object_;
  FileStamp stamp_;
};

}  // namespace

std::unique_ptr<Storage> open_remote_file(const Http& http, std::string url, const Poll& poll) {
  return std::make_unique<RemoteFile>(http, std::move(url), poll);
}

}  // namespace fastread
