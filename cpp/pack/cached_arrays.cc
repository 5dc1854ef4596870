#include "pack/cached_arrays.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <iomanip>

#include "base/background_task.h"
#include "base/hash.h"
#include "base/machine.h"
#include "base/progress.h"
#include "formats/index_cache.h"
#include "formats/scan_locks.h"
#include "kernels/kernels.h"

namespace fastread {
namespace {

constexpr size_t kAlignment = 8;
// A file's name follows from its data's version, so nothing else would ever replace a stale file.
constexpr std::chrono::days kUnusedLifetime{30};
// A process waits for a holder of the lock, and for whoever takes over from one that was killed.
constexpr int kWaits = 2;

struct ArraysHeader {
  std::array<char, 8> magic{'F', 'R', 'A', 'R', 'R', 'A', 'Y', '\0'};
  uint32_t version = 1;
  uint32_t arrays = 0;
  uint64_t key = 0;
  uint64_t checksum = 0;

  bool operator==(const ArraysHeader&) const = default;
};
static_assert(sizeof(ArraysHeader) == 32);

size_t gap_after(size_t size) { return -size % kAlignment; }

void delete_unused(const std::filesystem::path& folder) {
  const auto oldest = std::filesystem::file_time_type::clock::now() - kUnusedLifetime;
  std::error_code error;
  for (std::filesystem::directory_iterator file(folder, error), end; !error && file != end;
       file.increment(error)) {
    // The name may go on, if it is that of a temporary file which a killed process has left.
    if (file->path().filename().string().find(".v1.") != 2 * sizeof(uint64_t)) continue;
    std::error_code ignored;
    if (file->last_write_time(ignored) < oldest) unlink(file->path().c_str());
  }
}

}  // namespace

uint64_t Arrays::checksum() const {
  if (loaded_checksum_) return *loaded_checksum_;
  uint64_t hash = 0;
  for (const Bytes array : arrays_)
    hash = derive(derive(hash, array.size()), array.empty() ? 0 : kernels().crc32c(array));
  return hash;
}

std::optional<Arrays> Arrays::load(const std::string& path, uint64_t key) {
  if (!file_exists(path)) return std::nullopt;
  Arrays loaded;
  Bytes rest;
  try {
    const File file(path);
    if (environment_flag("FASTREAD_MMAP").value_or(true)) {
      loaded.mapping_ = std::make_shared<Mapping>(file);
      rest = loaded.mapping_->bytes();
    }
    if (rest.empty()) {
      const auto copy = std::make_shared<std::vector<uint8_t>>(file.stamp().size);
      file.read(0, *copy);
      rest = *copy;
      loaded.owners_.push_back(copy);
    }
  } catch (const Fault&) {
    return std::nullopt;
  }

  if (rest.size() < sizeof(ArraysHeader)) return std::nullopt;
  const auto header = fastread::load<ArraysHeader>(rest.data());
  rest = rest.subspan(sizeof header);
  if (header.arrays > rest.size() / sizeof(uint64_t)) return std::nullopt;
  const uint8_t* const sizes = rest.data();
  rest = rest.subspan(header.arrays * sizeof(uint64_t));
  for (size_t i = 0; i < header.arrays; ++i) {
    const auto size = fastread::load<uint64_t>(sizes + i * sizeof(uint64_t));
    if (size > rest.size() || gap_after(size) > rest.size() - size) return std::nullopt;
    loaded.arrays_.push_back(rest.first(size));
    rest = rest.subspan(size + gap_after(size));
  }
  const ArraysHeader expected{.arrays = header.arrays, .key = key, .checksum = loaded.checksum()};
  if (header != expected || !rest.empty()) return std::nullopt;
  loaded.loaded_checksum_ = header.checksum;
  return loaded;
}

bool Arrays::save(const std::string& path, uint64_t key) const {
  static constexpr std::array<uint8_t, kAlignment> kZeros{};
  const ArraysHeader header{
      .arrays = static_cast<uint32_t>(arrays_.size()), .key = key, .checksum = checksum()};
  std::vector<uint8_t> head(sizeof header + arrays_.size() * sizeof(uint64_t));
  store(head.data(), header);
  std::vector<Bytes> pieces{head};
  for (size_t i = 0; i < arrays_.size(); ++i) {
    store<uint64_t>(&head[sizeof header + i * sizeof(uint64_t)], arrays_[i].size());
    pieces.push_back(arrays_[i]);
    pieces.push_back(Bytes(kZeros).first(gap_after(arrays_[i].size())));
  }
  return replace_file(path, pieces);
}

CachedArrays::CachedArrays(std::optional<uint64_t> key, std::string_view suffix)
    : key_(key.value_or(0)) {
  if (const IndexCache cache; key && !cache.folder().empty()) {
    path_ = concat(cache.folder(), "/packs/", std::hex, std::setfill('0'), std::setw(16), key_,
                   ".v1", suffix);
  }
}

std::optional<Arrays> CachedArrays::load() const {
  if (path_.empty()) return std::nullopt;
  utimensat(AT_FDCWD, path_.c_str(), nullptr, 0);  // A file's time says when it was last used.
  return Arrays::load(path_, key_);
}

Arrays CachedArrays::get(const ArraysJob& job, const Poll& poll) const {
  if (std::optional<Arrays> cached = load()) return std::move(*cached);
  if (job.prepare) job.prepare();
  ScanLocks locks(path_.empty() ? "" : IndexCache().folder());
  ScanLocks::Claim claim;
  for (int waits = 0; !claim && waits < kWaits; ++waits) {
    claim = locks.try_claim(key_);
    if (!claim) locks.wait_for(key_, [&] { poll_with_progress(poll, {job.title}); });
    if (std::optional<Arrays> cached = load()) return std::move(*cached);
  }
  return make_and_save(job, [&] {
    poll();
    locks.heartbeat();
  });
}

Arrays CachedArrays::make_and_save(const ArraysJob& job, const Poll& poll) const {
  struct Outcome {
    std::atomic<uint64_t> done{0};
    Arrays arrays;
  };
  const auto outcome = std::make_shared<Outcome>();
  BackgroundTask([self = *this, make = job.make, outcome](const Poll& task_poll) {
    outcome->arrays = make(task_poll, outcome->done);
    if (self.path_.empty()) return;
    const std::filesystem::path folder = std::filesystem::path(self.path_).parent_path();
    std::error_code ignored;
    std::filesystem::create_directories(folder, ignored);
    delete_unused(folder);
    if (!outcome->arrays.save(self.path_, self.key_)) return;
    // Loading swaps this process's copy for the one that all processes share.
    if (std::optional<Arrays> shared = self.load()) outcome->arrays = std::move(*shared);
  }).wait([&] { poll_with_progress(poll, {job.title, outcome->done, job.total}); });
  return std::move(outcome->arrays);
}

void CachedArrays::drop() const {
  if (!path_.empty()) unlink(path_.c_str());
}

}  // namespace fastread
