// How the lanes of a feed divide the memory for reads.
#pragma once

#include "base/machine.h"
#include "loader/feed.h"

namespace fastread {

// Each lane that is always open has an equal share, and the shares take at most three quarters of
// MemoryBudget::for_reads(). The rest is a pool, from which the feeder lends to lanes that meet a
// large record or read early. All figures follow the budget as it changes.
//
// A feed's LaneContext owns it. Any thread may call it.
class LaneMemory {
 public:
  // `fraction` is these lanes' part of the memory for reads.
  LaneMemory(const StreamInput& input, const MemoryBudget& budget, size_t lanes,
             double fraction = 1)
      : budget_(budget),
        fraction_(fraction),
        lanes_(lanes),
        usual_records_(input.options.shuffle ? 512 * kKiB : 4 * kMiB),
        early_budget_(early_budget(input.options)),
        remote_(input.files.any_remote()),
        uses_whole_shares_(remote_ ||
                           std::ranges::any_of(input.files.all(), &RecordFile::seekable)) {}

  uint64_t share() const { return part_of(budget_.for_reads()) / 4 * 3 / lanes_; }

  // A serial lane spends its share on the records that it has prefetched, one more chunk that the
  // feeder is taking from, its stream's buffer, and downloads.
  uint64_t for_records() const {
    return std::clamp(share() / (remote_ ? 4 : 2), 32 * kKiB, usual_records_);
  }
  uint64_t for_chunk() const { return std::min(for_records() / 2, 256 * kKiB); }
  uint64_t for_buffer() const { return std::clamp(share() / 8, 16 * kKiB, 256 * kKiB); }
  uint64_t for_downloads() const { return std::max(share(), local_lane()) - local_lane(); }

  // The most of the pool that idle threads may fill by reading files early.
  uint64_t for_early_files() const { return part_of(early_budget_); }

  // The most that a serial lane holds, with nothing from the pool.
  uint64_t serial_lane(const RecordFile& file) const {
    const uint64_t downloads = std::min(for_downloads(), file.stored_bytes());
    return local_lane() + (file.storage().remote() ? downloads : 0);
  }

  uint64_t pool() const {
    const uint64_t all = part_of(budget_.for_reads());
    return all - std::min(all, lanes_ * (uses_whole_shares_ ? share() : local_lane()));
  }

 private:
  // Even with one worker, I/O threads can read early.
  static uint64_t early_budget(const LoaderOptions& options) {
    const uint64_t usual = std::max<uint64_t>(options.threads - 1, 1) * 32 * kMiB;
    return environment_number("FASTREAD_READ_AHEAD_BYTES", usual, /*least=*/0);
  }

  // These lanes' part of a bound that holds for the whole feed.
  uint64_t part_of(uint64_t bytes) const {
    return fraction_ == 1 ? bytes : static_cast<uint64_t>(static_cast<double>(bytes) * fraction_);
  }
  uint64_t local_lane() const { return for_records() + for_chunk() + for_buffer(); }

  const MemoryBudget& budget_;
  double fraction_;
  size_t lanes_;
  uint64_t usual_records_;
  uint64_t early_budget_;
  bool remote_;
  bool uses_whole_shares_;  // Downloads and split lanes do.
};

}  // namespace fastread
