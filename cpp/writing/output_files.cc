#include "writing/output_files.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <system_error>
#include <utility>

namespace fastread::writing {
namespace {

// Bytes are sent to the disk in steps, so that the sync at the end has little left to wait for. The
// files of a set share a step.
constexpr uint64_t kWritebackStep = 2 * kMiB;
constexpr uint64_t kSmallestWritebackStep = 256 * kKiB;
// Syncs that wait together share one commit of the file system's journal.
constexpr size_t kSyncThreads = 8;

[[noreturn]] void throw_errno() { throw std::system_error(errno, std::generic_category()); }

iovec piece_of(Bytes bytes) { return {const_cast<uint8_t*>(bytes.data()), bytes.size()}; }

}  // namespace

OutputFiles::OutputFiles(int descriptor, bool durable) : files_(1), durable_(durable) {
  files_[0].descriptor = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  if (files_[0].descriptor < 0) throw_errno();
}

OutputFiles::OutputFiles(std::string folder, size_t count, bool durable)
    : folder_(std::move(folder)), files_(count), durable_(durable) {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) == 0) kept_open_ = limit.rlim_cur / 4;
  for (size_t file = 0; file < count; ++file) {
    open(file, O_CREAT | O_EXCL);
    close_file(file);
  }
}

OutputFiles::~OutputFiles() {
  for (const State& file : files_) {
    if (file.descriptor >= 0) ::close(file.descriptor);
  }
}

void OutputFiles::append(size_t file, Bytes first, Bytes second) {
  open(file, O_APPEND);
  State& state = files_[file];
  while (!first.empty() || !second.empty()) {
    const std::array pieces{piece_of(first), piece_of(second)};
    const ssize_t result = writev(state.descriptor, pieces.data(), pieces.size());
    if (result < 0 && errno == EINTR) continue;
    if (result < 0) throw_errno();
    const auto written = static_cast<size_t>(result);
    const size_t of_first = std::min(written, first.size());
    first = first.subspan(of_first);
    second = second.subspan(written - of_first);
    state.size += written;
  }
  const uint64_t step = std::max(kWritebackStep / std::bit_ceil(size()), kSmallestWritebackStep);
  if (const uint64_t end = state.size / step * step; durable_ && end > state.sent_to_disk) {
    // Only a hint. The sync reports any error.
    sync_file_range(state.descriptor, static_cast<off_t>(state.sent_to_disk),
                    static_cast<off_t>(end - state.sent_to_disk), SYNC_FILE_RANGE_WRITE);
    state.sent_to_disk = end;
  }
  if (file >= kept_open_) close_file(file);
}

void OutputFiles::close(const Poll& poll) {
  if (folder_.empty() || !durable_) {
    for (size_t file = 0; file < size(); ++file) {
      if (files_[file].descriptor >= 0) close_file(file);
    }
    return;
  }
  parallel_for(size(), kSyncThreads, poll, [&](size_t file, const Poll&) {
    open(file, O_APPEND);
    if (fsync(files_[file].descriptor) != 0) throw_errno();
    close_file(file);
  });
}

void OutputFiles::open(size_t file, int flags) {
  int& descriptor = files_[file].descriptor;
  while (descriptor < 0) {
    const std::string path = folder_ + "/" + std::to_string(file);
    descriptor = ::open(path.c_str(), flags | O_WRONLY | O_CLOEXEC, 0666);
    if (descriptor < 0 && errno != EINTR) throw_errno();
  }
}

void OutputFiles::close_file(size_t file) {
  if (::close(std::exchange(files_[file].descriptor, -1)) != 0 && errno != EINTR) throw_errno();
}

}  // namespace fastread::writing
