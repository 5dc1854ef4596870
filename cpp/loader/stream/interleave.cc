#include "loader/stream/interleave.h"

namespace fastread {

std::vector<OwnedRecord> Interleave::resume(const Resumption& at,
                                            std::deque<std::exception_ptr>& errors) {
  std::vector<OwnedRecord> buffered(at.places.size());
  std::span<const size_t> places = at.places;
  const auto restore_from = [&](ActiveLane& lane) {
    try {
      for (size_t i = 0; i < lane.entry.earlier && refill(lane); ++i)
        buffered[places[i]] = std::move(std::exchange(lane.rest, lane.rest.subspan(1)).front());
    } catch (const DataError&) {
      errors.push_back(std::current_exception());
    }
    places = places.subspan(lane.entry.earlier);
  };
  const auto next_lane = [&] {
    return ActiveLane{.entry = queue_.take(epoch_).value_or(LaneQueue::Entry())};
  };

  for (size_t i = 0; i < at.ended; ++i) {
    ActiveLane lane = next_lane();
    restore_from(lane);
  }
  while (active_.size() < at.active) active_.push_back(next_lane());
  for (turn_ = 0; turn_ < active_.size(); ++turn_) restore_from(active_[turn_]);
  turn_ = at.turn;
  taken_ = at.taken;
  rounds_ = at.rounds;
  epoch_started_ = true;
  std::erase_if(buffered, [](const OwnedRecord& record) { return record.size() == 0; });
  return buffered;
}

bool Interleave::find_record() {
  while (!epoch_started_) {
    std::optional<LaneQueue::Entry> entry = queue_.take(epoch_);
    epoch_started_ = !entry || active_.size() + 1 == context_.order.width();
    if (entry) active_.push_back({.entry = std::move(*entry)});
  }
  while (!active_.empty()) {
    ActiveLane& lane = active_[turn_];
    if (refill(lane)) return true;
    const SliceLength ended = context_.order.ended(lane.entry.slice, lane.entry.reached);
    rounds_.note_ended_file(ended.file_bytes, ended.file_records);
    queue_.note_finished(lane.entry, lane.weight);
    if (std::optional<LaneQueue::Entry> entry = queue_.take(epoch_)) {
      lane = {.entry = std::move(*entry)};
    } else {
      active_.erase(active_.begin() + static_cast<ptrdiff_t>(turn_));
      if (turn_ == active_.size()) turn_ = 0;
    }
  }
  ++epoch_;
  epoch_started_ = false;
  taken_ = 0;
  rounds_ = context_.order.first_round();
  return false;
}

bool Interleave::refill(ActiveLane& lane) {
  LaneQueue::Entry& entry = lane.entry;
  Chunk& chunk = lane.chunk;
  while (lane.rest.empty()) {
    if (chunk.error) std::rethrow_exception(std::exchange(chunk.error, nullptr));
    if (chunk.last) return false;
    chunk = await_chunk(*entry.lane);
    lane.rest = chunk.records;
    lane.weight += chunk.weight;
    if (!lane.rest.empty())
      entry.reached = std::max(entry.reached, lane.rest.back().ref().number + 1);
    if (context_.input.index == nullptr) {
      const bool at_end = chunk.last && !chunk.error && entry.slice.count == UINT64_MAX;
      context_.input.counts->note(entry.slice.file, entry.reached, at_end);
    }
  }
  return true;
}

Chunk Interleave::await_chunk(Lane& lane) {
  std::optional<Chunk> chunk = lane.try_take();
  if (chunk) return std::move(*chunk);

  const uint64_t lent = lend_for_large_records();
  // If the network is the limit, reading later files would only take bandwidth from this one.
  using enum Lane::Bottleneck;
  const Lane::Bottleneck bottleneck = lane.bottleneck();
  if (bottleneck == kOneCore || bottleneck == kStorage)
    queue_.use_idle_threads(lent, /*computes=*/bottleneck == kOneCore);
  context_.threads.wake();

  Stopwatch watch;
  context_.awaited = &lane;
  context_.progress.wait([&] {
    chunk = lane.try_take();
    return chunk || context_.cancelled;
  });
  const uint64_t slept = watch.lap();
  context_.slept_ns += slept;
  if (bottleneck == kNetwork) {
    context_.input.stats.ns(Phase::kDownload).add(slept);
  } else if (lane.bottleneck() == kStorage) {
    context_.input.stats.ns(Phase::kStorage).add(slept);
  }
  if (!chunk) throw Cancelled();
  context_.threads.wake();  // Reading is what holds the feed up, so it must go on at once.
  return std::move(*chunk);
}

uint64_t Interleave::lend_for_large_records() {
  uint64_t lent = queue_.lent_bytes();
  for (const ActiveLane& each : active_) lent += each.entry.lane->lent_bytes();
  const uint64_t pool = context_.memory.pool();
  for (size_t later = 1; later < active_.size(); ++later) {
    Lane& lane = *active_[(turn_ + later) % active_.size()].entry.lane;
    const uint64_t needed = lane.needed_bytes();
    if (needed == 0) continue;
    if (lent + needed > pool) return pool;  // Files that are read early must not get ahead of it.
    if (lane.lend(needed)) lent += needed;
  }
  return lent;
}

}  // namespace fastread
