#include "loader/stats.h"

#include <mutex>

#include "base/fork.h"

namespace fastread {
namespace {

constexpr uint64_t kBatchesBetweenSnapshots = 16;
constexpr size_t kMostSnapshots = 8;

}  // namespace

void Stats::count(const Batch& batch) {
  rows.add(batch.rows);
  bytes.add(batch.record_bytes);
  if (batch.empty()) return;
  batches.add(1);
  if (batches.get() % kBatchesBetweenSnapshots == 0) take_snapshot(/*starts_epoch=*/false);
}

void Stats::take_snapshot(bool starts_epoch) {
  Snapshot now{starts_epoch, batches.get(), wait_ns.get(), consumer_ns.get(), {}};
  for (size_t i = 0; i < phase_ns.size(); ++i) now.phase_ns[i] = phase_ns[i].get();
  const std::scoped_lock lock(global_mutex());
  if (snapshots_.size() == kMostSnapshots) snapshots_.erase(snapshots_.begin());
  snapshots_.push_back(now);
}

std::vector<Stats::Snapshot> Stats::snapshots() const {
  const std::scoped_lock lock(global_mutex());
  return snapshots_;
}

}  // namespace fastread
