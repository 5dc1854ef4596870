#include "net/download_cache.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <filesystem>
#include <iomanip>
#include <random>
#include <vector>

#include "base/error.h"
#include "base/hash.h"
#include "kernels/kernels.h"

namespace fastread {
namespace {

using Trailer = std::array<uint8_t, 16>;

Trailer trailer_of(uint32_t crc) {
  Trailer trailer{'F', 'R', 'C', 'A', 'C', 'H', 'E', 0, 1};
  store(&trailer[12], crc);
  return trailer;
}

// Given the CRC of some bytes, returns the CRC of those bytes followed by `more`.
uint32_t extend_crc(uint32_t crc, Bytes more) {
  return kernels().crc32c_join(crc, kernels().crc32c(more), more.size());
}

}  // namespace

std::string DownloadCache::path_of(std::string_view key) const {
  const std::string name = concat(std::hex, std::setfill('0'), std::setw(16), hash_text(key),
                                  std::setw(16), hash_text(key, 1));
  return concat(folder_, '/', name.substr(0, 2), '/', name);
}

bool DownloadCache::has(std::string_view key) const {
  return enabled() && access(path_of(key).c_str(), R_OK) == 0;
}

std::optional<Bytes> DownloadCache::load(std::string_view key,
                                         const std::function<uint8_t*(size_t)>& reserve) const {
  if (!enabled()) return std::nullopt;
  try {
    const File file(path_of(key));
    if (file.stamp().size < sizeof(Trailer)) return std::nullopt;
    const MutableBytes entry(reserve(file.stamp().size), file.stamp().size);
    file.read(0, entry);
    const Bytes content = entry.first(entry.size() - sizeof(Trailer));
    if (std::ranges::equal(entry.last(sizeof(Trailer)), trailer_of(kernels().crc32c(content))))
      return content;
    return std::nullopt;
  } catch (const Fault&) {
    return std::nullopt;
  }
}

std::unique_ptr<File> DownloadCache::open(std::string_view key, uint64_t size) const {
  try {
    auto file = std::make_unique<File>(path_of(key));
    if (file->stamp().size != size + sizeof(Trailer)) return nullptr;
    std::vector<uint8_t> buffer(64 * kKiB);
    uint32_t crc = 0;
    for (uint64_t at = 0; at < size; at += buffer.size()) {
      const MutableBytes piece = MutableBytes(buffer).first(std::min(buffer.size(), size - at));
      file->read(at, piece);
      crc = extend_crc(crc, piece);
    }
    Trailer trailer{};
    file->read(size, trailer);
    return trailer == trailer_of(crc) ? std::move(file) : nullptr;
  } catch (const Fault&) {
    return nullptr;
  }
}

void DownloadCache::drop(std::string_view key) const {
  if (enabled()) unlink(path_of(key).c_str());
}

void DownloadCache::save(std::string_view key, Bytes content) const {
  if (!enabled()) return;
  const std::filesystem::path path = path_of(key);
  const Trailer trailer = trailer_of(kernels().crc32c(content));
  const std::array pieces{content, Bytes(trailer)};
  if (replace_file(path, pieces)) return;
  std::error_code ignored;
  std::filesystem::create_directories(path.parent_path(), ignored);
  if (!replace_file(path, pieces)) report_failure();
}

void DownloadCache::report_failure() const {
  static std::atomic<bool> reported{false};
  if (reported.exchange(true)) return;
  std::fprintf(stderr,
               "fastread: cannot write to the cache %s, so files will be downloaded again; check "
               "its space and permissions\n",
               printable(folder_).c_str());
}

// Where the file system allows, the file has no name until it is whole, so that a process that is
// killed leaves nothing behind.
DownloadCache::Writer::Writer(const DownloadCache& cache, std::string_view key)
    : cache_(cache),
      path_(cache.path_of(key)),
      temporary_(concat(path_, '.', std::hex, std::random_device()())) {
  const std::filesystem::path folder = std::filesystem::path(path_).parent_path();
  std::error_code ignored;
  std::filesystem::create_directories(folder, ignored);
  if (access("/proc/self/fd", X_OK) == 0) {
    descriptor_ = ::open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
  }
  if (descriptor_ >= 0) return;
  descriptor_ = ::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  named_ = descriptor_ >= 0;
  failed_ = !named_;
}

DownloadCache::Writer::~Writer() {
  if (descriptor_ >= 0) close(descriptor_);
  if (named_) unlink(temporary_.c_str());
}

void DownloadCache::Writer::append(Bytes piece) {
  crc_ = extend_crc(crc_, piece);
  while (!failed_ && !piece.empty()) {
    const auto written = TEMP_FAILURE_RETRY(write(descriptor_, piece.data(), piece.size()));
    failed_ = written <= 0;
    if (!failed_) piece = piece.subspan(static_cast<size_t>(written));
  }
}

void DownloadCache::Writer::commit() {
  append(trailer_of(crc_));
  if (!failed_ && !named_) {
    named_ = linkat(AT_FDCWD, concat("/proc/self/fd/", descriptor_).c_str(), AT_FDCWD,
                    temporary_.c_str(), AT_SYMLINK_FOLLOW) == 0;
  }
  if (!failed_ && named_ && close(std::exchange(descriptor_, -1)) == 0 &&
      std::rename(temporary_.c_str(), path_.c_str()) == 0) {
    named_ = false;
  } else if (std::error_code ignored; failed_ || std::filesystem::exists(cache_.folder_, ignored)) {
    // A folder that was deleted meanwhile is made again for the next entry.
    cache_.report_failure();
  }
}

}  // namespace fastread
