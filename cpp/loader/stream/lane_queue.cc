#include "loader/stream/lane_queue.h"

#include <unistd.h>

#include <algorithm>

namespace fastread {
namespace {

constexpr size_t kUsualIoThreads = 32;

constexpr uint64_t kLoanStep = 2 * kMiB;
constexpr double kUsualCompression = 3;

// Files of equal length all end in the same turn, so a wide interleave needs many new ones at once.
size_t usual_ahead(const StreamInput& input, const StreamOrder& order) {
  const size_t files = input.files.size();
  return std::min(std::max(order.files_ahead(), std::min(order.width(), files) / 4), files + 1);
}

size_t spare_descriptors() { return static_cast<size_t>(sysconf(_SC_OPEN_MAX)) / 8; }

size_t most_ahead(const StreamInput& input, const StreamOrder& order) {
  const size_t streams = input.files.most_streams();
  return std::max(usual_ahead(input, order),
                  std::min({std::max(input.options.threads, kUsualIoThreads), input.files.size(),
                            spare_descriptors(), streams - std::min(order.width(), streams)}));
}

}  // namespace

size_t LaneQueue::usual_lanes(const StreamInput& input, const StreamOrder& order) {
  return std::min(order.width(), input.files.size()) + usual_ahead(input, order);
}

size_t LaneQueue::most_lanes(const StreamInput& input, const StreamOrder& order) {
  return std::min(order.width(), input.files.size()) + most_ahead(input, order);
}

size_t LaneQueue::io_threads(size_t lanes, const LoaderOptions& options) {
  // The segments of a split lane are read by as many threads as there are workers.
  const size_t wanted = std::max(std::min(lanes, kUsualIoThreads), options.threads);
  return std::max<size_t>(std::min(wanted, spare_descriptors()), 1);
}

LaneQueue::LaneQueue(LaneContext& context, uint64_t epoch)
    : context_(context),
      width_(context.order.width()),
      usual_ahead_(usual_ahead(context.input, context.order)),
      most_ahead_(most_ahead(context.input, context.order)),
      wanted_epoch_(epoch),
      epoch_(epoch) {
  begin_epoch();
}

void LaneQueue::resume_with(std::vector<SliceRead> reads) {
  set_reads(std::move(reads));
  resumed_ = true;
}

void LaneQueue::open_ahead() {
  while (waiting_.size() < usual_ahead_ && open_next(kUsualFilesAhead)) {
  }
}

std::optional<LaneQueue::Entry> LaneQueue::take(uint64_t epoch) {
  wanted_epoch_ = epoch;
  open_ahead();
  if (waiting_.empty() || waiting_.front().epoch != epoch) return std::nullopt;
  Entry entry = std::move(waiting_.front());
  waiting_.pop_front();
  return entry;
}

uint64_t LaneQueue::lent_bytes() const {
  uint64_t lent = 0;
  for (size_t i = 0; i < waiting_.size(); ++i) {
    lent += waiting_[i].lane->lent_bytes();
    if (i >= usual_ahead_) lent += context_.memory.serial_lane(file_of(waiting_[i]));
  }
  return lent;
}

// A file that is prefetched only in part still makes the feeder wait for the rest. So the budget
// goes to whole files, nearest first, and in equal shares to files that will be interleaved.
void LaneQueue::use_idle_threads(uint64_t lent, bool computes) {
  const uint64_t pool = context_.memory.pool();
  const uint64_t early_budget = context_.memory.for_early_files();
  const size_t side_by_side = std::clamp<size_t>(reads_.size(), 1, width_);
  size_t idle = context_.threads.idle(computes);
  uint64_t unassigned = std::min(early_budget, pool);
  uint64_t share = 0;
  // Shares rest on guessed weights, so they alone would not keep the loans within the budget.
  uint64_t loans = 0;
  for (const Entry& entry : waiting_) loans += entry.lane->lent_bytes();
  for (size_t i = 0; i < most_ahead_ && idle != 0; ++i) {
    if (i % side_by_side == 0) share = unassigned / side_by_side;
    if (share < kLoanStep || lent + kLoanStep > pool || loans + kLoanStep > early_budget) return;
    if (i == waiting_.size()) {
      if (opened_ == reads_.size()) return;
      lent += context_.memory.serial_lane(context_.input.files[reads_[opened_].slice.file]);
      if (lent > pool || !open_next(SIZE_MAX)) return;
      --idle;
    } else if (Lane& lane = *waiting_[i].lane;
               lane.lent_bytes() + kLoanStep <= share && lane.lend(kLoanStep)) {
      lent += kLoanStep;
      loans += kLoanStep;
      --idle;
    }
    const uint64_t weight = std::max(likely_weight(waiting_[i]), waiting_[i].lane->lent_bytes());
    unassigned -= std::min(unassigned, std::max(weight, kLoanStep));
  }
}

void LaneQueue::note_finished(const Entry& entry, uint64_t weight) {
  bytes_seen_ += file_of(entry).stored_bytes();
  weight_seen_ += weight;
}

void LaneQueue::set_reads(std::vector<SliceRead> reads) {
  reads_ = std::move(reads);
  opened_ = 0;
  epoch_bytes_ = 0;
  for (const SliceRead& read : reads_)
    epoch_bytes_ += context_.input.files[read.slice.file].stored_bytes();
}

void LaneQueue::begin_epoch() {
  std::vector<SliceRead> reads;
  for (const FileSlice& slice : context_.order.slices(epoch_)) reads.push_back({slice});
  set_reads(std::move(reads));
  resumed_ = false;
}

bool LaneQueue::open_next(size_t most_of_next_epoch) {
  if (opened_ == reads_.size() && epoch_ + (resumed_ ? 1 : 0) <= wanted_epoch_) {
    ++epoch_;
    begin_epoch();
  }
  if (opened_ == reads_.size() || (epoch_ > wanted_epoch_ && opened_ >= most_of_next_epoch))
    return false;

  SliceRead& read = reads_[opened_++];
  Entry entry{nullptr, epoch_, read.slice, read.earlier.size(), read.reached};
  // A file that holds much of the data is read alone for most of its time, so it gets more workers.
  const uint64_t bytes = file_of(entry).stored_bytes();
  const uint64_t side_by_side =
      std::clamp<uint64_t>((epoch_bytes_ + bytes / 2) / std::max<uint64_t>(bytes, 1), 1, width_);
  const size_t workers = context_.input.options.threads / side_by_side;
  // A split lane needs a whole share, which only the usual lanes have.
  if (workers > 1 && waiting_.size() < usual_ahead_)
    entry.lane = split_lane(context_, read, 2 * workers);
  if (!entry.lane) entry.lane = serial_lane(context_, std::move(read));
  entry.lane->start();
  waiting_.push_back(std::move(entry));
  return true;
}

uint64_t LaneQueue::likely_weight(const Entry& entry) const {
  const double ratio = bytes_seen_ == 0
                           ? kUsualCompression
                           : static_cast<double>(weight_seen_) / static_cast<double>(bytes_seen_);
  return static_cast<uint64_t>(ratio * static_cast<double>(file_of(entry).stored_bytes()));
}

}  // namespace fastread
