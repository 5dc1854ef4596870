#include "io/file_stream.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>

#include "io/wait_meter.h"

namespace fastread {
namespace {

// Linux cuts one piece of advice short at the device's read-ahead size, which is 128 KiB by
// default.
constexpr uint64_t kAdviceBytes = 128 * kKiB;
constexpr uint64_t kLeastStreamPrefetch = 512 * kKiB;
constexpr uint64_t kMostStreamPrefetch = 16 * kMiB;
// A shorter sleep is likely to have been for a lock.
constexpr uint64_t kLeastStreamWaitNs = 100'000;

std::atomic<long> streams_kept_open{0};
thread_local FileStream::Waits stream_waits;

// A stream's first read is likely to go into new memory. A page fault within pread() sleeps while
// another thread maps or unmaps memory, and that sleep would pass for slow storage.
void touch_pages(MutableBytes out) {
  for (size_t at = 0; at < out.size(); at += 4 * kKiB) out[at] = 0;
  out.back() = 0;
}

}  // namespace

FileStream::FileStream(std::string path, FileStamp expected, uint64_t begin, uint64_t end,
                       ReadAhead read_ahead)
    : path_(std::move(path)),
      stamp_(expected),
      read_ahead_(std::move(read_ahead)),
      offset_(begin),
      end_(std::min(end, expected.size)) {
  open();
  kept_open_ = ++streams_kept_open <= sysconf(_SC_OPEN_MAX) / 4;
  if (kept_open_) return;
  --streams_kept_open;
  file_.reset();
}

FileStream::~FileStream() {
  if (kept_open_) --streams_kept_open;
}

size_t FileStream::read(MutableBytes out) {
  out = out.first(std::min<uint64_t>(out.size(), end_ - offset_));
  if (out.empty()) return 0;
  const File& file = open();
  if (std::exchange(first_read_, false)) touch_pages(out);
  WaitMeter meter;
  if (has_waited()) prefetch(file, std::min(offset_ + out.size() + prefetch_bytes_, end_));
  file.read(offset_, out);
  offset_ += out.size();
  if (const uint64_t waited = meter.lap(); waited >= kLeastStreamWaitNs) {
    stream_waits.reading += waited;
    prefetch_bytes_ =
        std::max(kLeastStreamPrefetch,
                 std::min({4 * prefetch_bytes_, read_ahead_.bytes(), kMostStreamPrefetch}));
  }
  if (!kept_open_) file_.reset();
  return out.size();
}

bool FileStream::jump(uint64_t bytes) {
  if (bytes > end_ - offset_) return false;
  offset_ += bytes;
  return true;
}

FileStream::Waits FileStream::take_waits() { return std::exchange(stream_waits, {}); }

const File& FileStream::open() {
  if (file_) return *file_;
  WaitMeter meter;
  const File& file = file_.emplace(path_, stamp_);
  stream_waits.opening += meter.lap();
  return file;
}

void FileStream::prefetch(const File& file, uint64_t until) {
  for (prefetched_ = std::max(prefetched_, offset_); prefetched_ < until;
       prefetched_ += kAdviceBytes) {
    posix_fadvise(file.descriptor(), static_cast<off_t>(prefetched_), kAdviceBytes,
                  POSIX_FADV_WILLNEED);
  }
}

}  // namespace fastread
