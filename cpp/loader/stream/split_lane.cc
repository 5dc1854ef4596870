// A lane that several workers read at once, each taking one segment of the file.
//
// Where a record starts is known for sure only from the record before it. So a worker guesses where
// its segment's first record starts, with Container::find_record(). The guess is confirmed if the
// previous segment ends exactly there. Otherwise the segment is read again from the true start.
#include <algorithm>
#include <mutex>

#include "loader/stream/slice_reader.h"

namespace fastread {
namespace {

constexpr uint64_t kSegmentWeight = kMiB;
// A guess searches half a record on average. Segments of this many keep that a small share.
constexpr uint64_t kLeastRecords = 8;
constexpr uint64_t kLargestRecordWeight = kMiB;
// Bounds for a segment whose records are much larger than those before it.
constexpr uint64_t kMostSegmentWeight = 16 * kMiB;
constexpr uint64_t kMostSegmentBytes = 64 * kMiB;

uint64_t segment_bytes(uint64_t record_bytes, bool copied) {
  const uint64_t records =
      std::max(kSegmentWeight / weight_of(record_bytes, copied), kLeastRecords);
  return std::min(records * record_bytes, copied ? kMostSegmentWeight : kMostSegmentBytes);
}

// Salvage and slow storage copy records even from a file that could be mapped.
bool may_be_copied(const LaneContext& context, size_t file) {
  const FileSet& files = context.input.files;
  return !files.should_map() || files[file].salvaged() || context.threads.storage_is_slow();
}

class SplitLane final : public Lane {
 public:
  SplitLane(LaneContext& context, SliceRead read, size_t depth, uint64_t first_bytes)
      : context_(context),
        bounds_(context.input, std::move(read)),
        end_(std::min(bounds_.end_offset, context.input.files[bounds_.slice.file].stored_bytes())),
        segments_(depth),
        frontier_(bounds_.start),
        unclaimed_(frontier_.offset),
        segment_bytes_(first_bytes) {}

  void start() override { context_.threads.queue(shared_from_this(), asked_); }

  std::optional<Chunk> try_take() override {
    std::unique_lock lock(mutex_);
    if (taken_ == confirmed_ || at(taken_).state != State::kReady) return std::nullopt;
    Chunk chunk = std::move(at(taken_++).chunk);
    const uint64_t left = ceil_div(end_ - std::min(unclaimed_, end_), segment_bytes_);
    const uint64_t wanted =
        ended_ ? 0 : std::min(taken_ + segments_.size(), std::max(claimed_ + left, taken_ + 1));
    lock.unlock();
    if (wanted > asked_) {
      context_.threads.queue(shared_from_this(), wanted - std::exchange(asked_, wanted));
    }
    return chunk;
  }

  Bottleneck bottleneck() const override {
    return context_.threads.storage_is_slow() ? Bottleneck::kStorage : Bottleneck::kWorkers;
  }

  void read(bool on_worker) noexcept override {
    if (on_worker && context_.threads.hand_over(*this)) return;
    std::unique_lock lock(mutex_);
    if (ended_ || context_.cancelled) return;
    const bool at_frontier = claimed_ == confirmed_;
    Segment& segment = claim();
    if (!at_frontier && segment.begin < end_) {
      lock.unlock();
      guess(segment);
      lock.lock();
    }
    segment.state = State::kWaiting;
    while (!ended_ && confirmed_ < claimed_ && at(confirmed_).state == State::kWaiting)
      confirm(lock);
  }

 private:
  // The worker that makes a segment busy has it to itself, and needs no lock to use it.
  enum class State : uint8_t { kBusy, kWaiting, kReady };

  // The records that start in [begin, end).
  struct Segment {
    uint64_t begin = 0;
    uint64_t end = 0;
    State state = State::kBusy;
    std::optional<uint64_t> guessed_start = {};
    uint64_t reached = 0;  // Where the guessed records end.
    Chunk chunk = {};
  };

  Segment& at(uint64_t number) { return segments_[number % segments_.size()]; }

  // The feeder holds one more segment.
  uint64_t most_weight() const {
    return std::clamp(context_.memory.share() / (segments_.size() + 1), kSegmentWeight,
                      kMostSegmentWeight);
  }

  Segment& claim() {
    const uint64_t begin = std::max(unclaimed_, frontier_.offset);
    unclaimed_ = std::min(begin + segment_bytes_, end_);
    return at(claimed_++) = {begin, unclaimed_};
  }

  void guess(Segment& segment) const {
    SliceReader reader(context_, bounds_, {segment.begin, 0}, segment.end);
    segment.guessed_start = reader.guess(segment.chunk, most_weight());
    segment.reached = reader.position().offset;
  }

  // Confirms the guess of the first unconfirmed segment, or else reads that segment again. It
  // releases the lock for all work on records, so the next segment can be confirmed as soon as its
  // start is known.
  void confirm(std::unique_lock<std::mutex>& lock) {
    Segment& segment = at(confirmed_);
    Chunk& chunk = segment.chunk;
    const RecordPosition from = frontier_;
    segment.state = State::kBusy;
    if (segment.guessed_start == from.offset && from.number >= bounds_.slice.first &&
        from.number + chunk.records.size() <= bounds_.end_number) {
      advance({segment.reached, from.number + chunk.records.size()});
      lock.unlock();
      for (OwnedRecord& record : chunk.records) record.ref().number += from.number;
    } else {
      lock.unlock();
      chunk = {};
      SliceReader reader(context_, bounds_, from, segment.end < end_ ? segment.end : UINT64_MAX);
      const ReadTimes times = reader.fill(chunk, most_weight(), UINT64_MAX);
      lock.lock();
      waited_ |= times.waited_for_storage;
      ended_ = chunk.last;
      if (ended_) context_.threads.note_finished_file(waited_);
      advance(reader.position());
      lock.unlock();
    }
    lock.lock();
    segment.state = State::kReady;
    lock.unlock();
    context_.announce(*this);
    lock.lock();
  }

  void advance(RecordPosition to) {
    ++confirmed_;
    if (const uint64_t records = to.number - frontier_.number; records != 0) {
      const uint64_t mean = (to.offset - frontier_.offset) / records;
      segment_bytes_ = segment_bytes(mean, may_be_copied(context_, bounds_.slice.file));
    }
    frontier_ = to;
  }

  LaneContext& context_;
  const SliceBounds bounds_;
  const uint64_t end_;
  uint64_t asked_ = 1;  // Tasks queued, each of which claims a segment. For the feeder alone.

  std::mutex mutex_;
  std::vector<Segment> segments_;  // A ring: taken_ <= confirmed_ <= claimed_ <= asked_.
  uint64_t taken_ = 0;
  uint64_t confirmed_ = 0;
  uint64_t claimed_ = 0;
  RecordPosition frontier_;  // Where the confirmed segments end.
  uint64_t unclaimed_;       // Where the claimed segments end.
  uint64_t segment_bytes_;
  bool ended_ = false;
  bool waited_ = false;
};

}  // namespace

std::shared_ptr<Lane> split_lane(LaneContext& context, const SliceRead& read, size_t depth) {
  const FileSet& files = context.input.files;
  const RecordFile& file = files[read.slice.file];
  if (read.slice.count == 0 || !file.seekable() || file.framed() == nullptr ||
      !file.framed()->can_find_records() || files.prefers_sequential_reads())
    return nullptr;
  const uint64_t size = file.stored_bytes();
  const uint64_t record_bytes = size / std::max<uint64_t>(file.likely_records(), 1);
  const bool copied = may_be_copied(context, read.slice.file);
  const uint64_t bytes = segment_bytes(record_bytes, copied);
  if (size <= 2 * bytes || weight_of(record_bytes, copied) > kLargestRecordWeight) return nullptr;
  // A segment gets half as much again as it is likely to need, since its records vary.
  const uint64_t weight = std::max(kSegmentWeight, kLeastRecords * weight_of(record_bytes, copied));
  const uint64_t that_fit = context.memory.share() / (weight + weight / 2);
  if (that_fit < 3) return nullptr;
  return std::make_shared<SplitLane>(context, read,
                                     std::min({depth, size / bytes + 1, that_fit - 1}), bytes);
}

}  // namespace fastread
