// Storage for a file on a mounted file system.
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <filesystem>

#include "base/error.h"
#include "base/lazy.h"
#include "io/file_stream.h"
#include "io/mapping.h"
#include "io/storage.h"
#include "kernels/kernels.h"

namespace fastread {
namespace {

// Linux reads about this much of a file when its first bytes are read.
constexpr uint64_t kFirstReadAhead = 16 * kKiB;

// Keeps a file open, unless a quarter of the process's descriptors are kept already. Random reads
// gain nothing from closing one file for another, so the first files to be read stay open.
class KeptFile {
 public:
  KeptFile(const std::string& path, FileStamp stamp) {
    if (count_.load() >= sysconf(_SC_OPEN_MAX) / 4) return;
    file_.emplace(path, stamp);
    ++count_;
  }
  KeptFile(const KeptFile&) = delete;
  KeptFile& operator=(const KeptFile&) = delete;
  ~KeptFile() {
    if (file_) --count_;
  }

  const std::optional<File>& file() const { return file_; }

 private:
  static inline std::atomic<long> count_{0};
  std::optional<File> file_;
};

class LocalFile final : public Storage, RandomAccess {
 public:
  explicit LocalFile(std::string path) : path_(std::move(path)) {
    const File file(path_);
    stamp_ = file.stamp();
    const size_t size = std::min<uint64_t>(stamp_.size, kHeadBytes);
    // The end is asked for first, so that on slow storage the two reads overlap.
    if (stamp_.size > kFirstReadAhead) {
      posix_fadvise(file.descriptor(), static_cast<off_t>(stamp_.size - size), 0,
                    POSIX_FADV_WILLNEED);
    }
    file.read(0, {ends_.data(), size});
    file.read(stamp_.size - size, {ends_.data() + kHeadBytes, size});
  }

  std::optional<uint64_t> size() const override { return stamp_.size; }
  FileStamp stamp() const override { return stamp_; }
  uint32_t fingerprint() const override { return kernels().crc32c(ends_); }
  Bytes head() const override {
    return {ends_.data(), std::min<uint64_t>(stamp_.size, kHeadBytes)};
  }

  std::string cache_key() const override {
    std::error_code error;
    const std::filesystem::path real = std::filesystem::canonical(path_, error);
    return error ? path_ : real.string();
  }

  void expect_unchanged() const override {
    try {
      fastread::expect_unchanged(path_, stamp_);
    } catch (Fault& fault) {
      throw std::move(fault).fatal();
    }
  }

  std::unique_ptr<ByteStream> stream(uint64_t begin, uint64_t end, const Poll& /*poll*/,
                                     const ReadAhead& read_ahead) const override {
    return std::make_unique<FileStream>(path_, stamp_, begin, end, read_ahead);
  }
  const RandomAccess* random_access() const override { return this; }
  bool remote() const override { return false; }
  bool prefers_sequential_reads() const override { return is_on_fuse(path_); }

 private:
  void read(uint64_t offset, MutableBytes out) const override {
    const auto& kept = kept_.get([&] { return std::make_unique<KeptFile>(path_, stamp_); }).file();
    kept ? kept->read(offset, out) : File(path_, stamp_).read(offset, out);
  }

  Bytes mapped() const override {
    return mapping_.get([&] { return std::make_unique<Mapping>(File(path_, stamp_)); }).bytes();
  }

  void expect_mapping_intact() const override {
    if (const Mapping* mapping = mapping_.peek(); mapping != nullptr && mapping->torn()) {
      throw Fault(
          "the file shrank, or its disk failed, while it was being read; restore it, then make the "
          "source again")
          .fatal();
    }
  }

  // Touching the last page raises SIGBUS if the file was cut in an earlier one. That spares a
  // system call for all bytes but those of the last page.
  void expect_mapped_up_to(uint64_t end) const override {
    static const auto page = static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
    const Mapping* mapping = mapping_.peek();
    if (mapping == nullptr || mapping->bytes().empty()) return;
    if (ceil_div(end, page) == ceil_div(stamp_.size, page)) return expect_unchanged();
    std::ignore = uint8_t{*static_cast<const volatile uint8_t*>(&mapping->bytes().back())};
    std::atomic_signal_fence(std::memory_order_seq_cst);  // The handler sets torn() on this thread.
    expect_mapping_intact();
  }

  std::string path_;
  FileStamp stamp_;
  // The first bytes, then the last, padded with zeros.
  std::array<uint8_t, 2 * kHeadBytes> ends_{};
  Lazy<Mapping> mapping_;
  Lazy<KeptFile> kept_;
};

}  // namespace

std::unique_ptr<Storage> open_local_file(std::string path) {
  return std::make_unique<LocalFile>(std::move(path));
}

}  // namespace fastread
