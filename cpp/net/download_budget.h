// The memory that one reader's downloads of whole files may take.
#pragma once

#include <algorithm>
#include <atomic>

#include "base/bytes.h"
#include "base/event.h"

namespace fastread {

// A bound and counters, which the reader and its transfers jointly own. Thread-safe.
//
// A download that is started early first reserves its likely size. If it then needs more than there
// is, it is dropped, to be started again later. Pausing it would bound nothing: libcurl goes on
// buffering a paused HTTP/2 stream, and all that it has decompressed.
class DownloadBudget {
 public:
  explicit DownloadBudget(uint64_t most) : most_bytes(most) {}

  // Counts more bytes, if the total stays below the bound.
  bool try_add(uint64_t more) {
    if (bytes.fetch_add(more) + more < most_bytes) return true;
    bytes -= more;
    return false;
  }

  // Whether to start a download of this size early. An eighth of the bound is kept for downloads
  // that turn out larger than their reservations.
  bool has_room_for(uint64_t more) const { return bytes + more < most_bytes - most_bytes / 8; }

  // The mean size of recent files.
  uint64_t likely_bytes() const { return likely_bytes_; }
  // Threads that race here lose a sample, which does no harm.
  void note_size(uint64_t size) {
    const uint64_t count = std::min(++sizes_noted_, kSizesInMean);
    likely_bytes_ = (likely_bytes_ * (count - 1) + size) / count;
  }

  void announce_change() {
    ++changes;
    progress.notify_all();
  }

  std::atomic<uint64_t> most_bytes;
  std::atomic<uint64_t> bytes{0};  // Reserved or downloaded, by transfers that still exist.
  std::atomic<size_t> unfinished{0};
  std::atomic<size_t> undecoded_batches{0};  // Downloaded in full, and with the workers.
  std::atomic<uint64_t> drops{0};    // How many transfers have been dropped for lack of room.
  std::atomic<uint64_t> changes{0};  // Rises when a transfer is done, or room has been made.
  Event progress;                    // Notified when `changes` rises, or a stream has blocks.
  // Set once a server has sent a Content-Encoding that libcurl refuses, such as "aws-chunked".
  // Later requests then ask for none, since each would otherwise have to be sent twice.
  std::atomic<bool> avoids_encodings{false};

 private:
  static constexpr uint64_t kSizesInMean = 64;

  std::atomic<uint64_t> likely_bytes_{256 * kKiB};
  std::atomic<uint64_t> sizes_noted_{0};
};

}  // namespace fastread
