// Feeding batches from a concat or a mix of which some sources are streamed. A rank reads one run
// of each epoch's positions, and the mixture says which source gives the row at each.
#include "loader/downloads.h"
#include "loader/stream/member_stream.h"

namespace fastread {
namespace {

// Without a shuffle, this many streams are opened in the order of the sources, before their turn.
constexpr size_t kStreamsAhead = 4;
// With more streams than this, each opens only one file before its turn.
constexpr size_t kFewStreams = 8;

// Where one row of a step comes from.
struct Slot {
  static constexpr uint32_t kIndexed = UINT32_MAX;
  static constexpr uint32_t kLost = UINT32_MAX - 1;  // To a damaged file.

  uint64_t number = 0;     // Among the step's streamed records, or else the concat's rows.
  uint32_t store = kLost;  // Of a streamed record.
};

class MixedRows final : public Rows {
 public:
  MixedRows(const Source& source, std::vector<Slot> slots, OwnedRows streamed,
            uint64_t indexed_row_bytes)
      : source_(source),
        slots_(std::move(slots)),
        streamed_(std::move(streamed)),
        indexed_bytes_((slots_.size() - streamed_.size()) * indexed_row_bytes) {}

  size_t size() const override { return slots_.size(); }
  uint64_t bytes() const override { return streamed_.bytes() + indexed_bytes_; }
  uint64_t owned_bytes() const override { return streamed_.owned_bytes(); }
  uint64_t draws(size_t row) const override { return streamed_.draws(row); }

  void locate(size_t branch, size_t first, std::span<RecordRef> out) const override {
    const std::span slots = std::span(slots_).subspan(first, out.size());
    std::vector<uint64_t> rows;
    for (const Slot& slot : slots) {
      if (slot.store == Slot::kIndexed) rows.push_back(slot.number);
    }
    std::vector<RecordRef> indexed(rows.size());
    source_.locate(rows, indexed);
    for (size_t i = 0, used = 0; i < out.size(); ++i) {
      if (slots[i].store == Slot::kIndexed) {
        out[i] = indexed[used++];
      } else {
        streamed_.locate(branch, slots[i].number, out.subspan(i, 1));
        out[i].store = slots[i].store;
      }
    }
  }

 private:
  const Source& source_;
  std::vector<Slot> slots_;
  OwnedRows streamed_;
  uint64_t indexed_bytes_;
};

using Streams = std::vector<std::unique_ptr<MemberStream>>;

Streams streams_of(const MixedInput& input) {
  const std::span parts = input.mix.parts();
  const auto count = static_cast<size_t>(std::ranges::count_if(parts, &StreamedMix::Part::records));
  const size_t files_ahead = input.mix.in_turn() || count <= kFewStreams ? kUsualFilesAhead : 2;
  Streams streams;
  for (size_t part = 0; part < parts.size(); ++part) {
    if (parts[part].records != nullptr)
      streams.push_back(std::make_unique<MemberStream>(input, part, files_ahead));
  }
  return streams;
}

size_t sum_over(const Streams& streams, size_t (MemberStream::*lanes)() const) {
  size_t sum = 0;
  for (const auto& stream : streams) sum += (*stream.*lanes)();
  return sum;
}

class MixedFeed final : public Feed {
 public:
  MixedFeed(const MixedInput& input, const MemoryBudget& memory, Workers& workers, Slabs& slabs,
            Position start)
      : input_(input),
        streams_(streams_of(input)),
        threads_(workers,
                 LaneQueue::io_threads(sum_over(streams_, &MemberStream::most_lanes), options_),
                 std::ranges::any_of(streams_, &MemberStream::is_remote)),
        position_(start),
        in_resumed_epoch_(start.row != 0) {
    const double all = input.reader.has_url_lists() ? 1.0 / kMemoryPartsBesideStreams : 1;
    const auto lanes = static_cast<double>(sum_over(streams_, &MemberStream::usual_lanes));
    const auto in_turn = static_cast<double>(std::min(streams_.size(), kStreamsAhead));
    for (const auto& stream : streams_) {
      const auto own = static_cast<double>(stream->usual_lanes());
      stream->attach(threads_, slabs, memory,
                     input.mix.in_turn() ? all / in_turn : all * own / lanes);
    }
    for (size_t count = 0; const StreamedMix::Part& part : input.mix.parts())
      stream_of_part_.push_back(part.records != nullptr ? count++ : SIZE_MAX);
  }

  MixedFeed(const MixedFeed&) = delete;
  MixedFeed& operator=(const MixedFeed&) = delete;
  ~MixedFeed() override {
    cancel();
    threads_.stop();
  }

  StepRows next() override {
    Stopwatch watch;
    if (position_.row == 0) in_resumed_epoch_ = false;
    if (!std::exchange(epoch_begun_, true)) begin_epoch();
    StepRows step = next_step();
    threads_.wake();
    const uint64_t elapsed = watch.lap();
    const uint64_t slept = std::min(elapsed, std::exchange(slept_ns_, 0));
    input_.stats.ns(options_.shuffle ? Phase::kShuffle : Phase::kRead).add(elapsed - slept);
    if (!step.rows) {
      position_ = {position_.epoch + 1, 0};
      epoch_begun_ = false;
    }
    return step;
  }

  void cancel() override {
    cancelled_ = true;
    for (const auto& stream : streams_) stream->cancel();
  }

  bool pauses_between_epochs() const override { return in_resumed_epoch_; }

 private:
  // What one stream has yet to add to the coming step.
  struct Demand {
    size_t part;
    Mixture::Count next_row;  // Of the part, after this step.
    Span places;              // In `places_`.
  };

  void begin_epoch() {
    const Batching& batching = options_.batching;
    Span own{0, epoch_rows_};
    uint64_t done = std::min(position_.row, epoch_rows_);
    // One rank's run is the whole epoch, so that it does not depend on the batch size.
    if (batching.world > 1) {
      const Schedule epoch(batching, epoch_rows_);
      own = {epoch.rows_below(batching.rank), epoch.rows_below(batching.rank + 1)};
      done = own_rows_before(batching, epoch_rows_, position_.row);
    }
    const Mixture::Count first = Mixture::Count{position_.epoch} * epoch_rows_ + own.begin;
    next_position_ = first + done;
    for (const auto& stream : streams_) stream->begin_epoch(first, own.size(), done);
    if (!options_.shuffle) return;
    for (const auto& stream : streams_) stream->open();
  }

  StepRows next_step() {
    // A step can lose all its rows to damaged files.
    while (!cancelled_) {
      const Schedule rest(options_.batching, epoch_rows_, position_.row);
      if (rest.steps() == 0) return {};
      const Span own = rest.share_of(rest.step(0));
      if (slots_.empty()) deal(own.size());
      for (; !demands_.empty(); demands_.pop_back()) meet(demands_.back());

      position_.row = rest.step(0).end;
      std::erase_if(slots_, [](const Slot& slot) { return slot.store == Slot::kLost; });
      if (slots_.empty()) continue;
      OwnedRows streamed(std::exchange(drawn_, {}),
                         key_for(options_.seed, position_.epoch, Draw::kRow), own.begin);
      return {std::make_unique<MixedRows>(input_.reader.source(), std::exchange(slots_, {}),
                                          std::move(streamed), indexed_row_bytes_),
              position_.row};
    }
    throw Cancelled();
  }

  // Fills the slots of the indexed rows, and notes what the streams must give.
  void deal(size_t rows) {
    slots_.resize(rows);
    places_.clear();
    drawn_.reserve(rows);
    settled_ = 0;
    std::vector<uint64_t> numbers;
    const auto visit = [&](size_t part, Mixture::Count count, std::span<const size_t> places) {
      if (stream_of_part_[part] != SIZE_MAX) {
        demands_.push_back(
            {part, count + places.size(), {places_.size(), places_.size() + places.size()}});
        places_.insert(places_.end(), places.begin(), places.end());
        return;
      }
      numbers.resize(places.size());
      mixture_.rows_of(part, options_.seed, options_.shuffle, count, numbers);
      for (size_t i = 0; i < places.size(); ++i) slots_[places[i]] = {numbers[i], Slot::kIndexed};
    };
    mixture_.deal(next_position_, rows, std::cref(visit));
    next_position_ += rows;
    // The last is met first, and a concat must end each of its sources before it opens more.
    std::ranges::reverse(demands_);
  }

  // After a DataError, a second call goes on where the first stopped.
  void meet(const Demand& demand) {
    const size_t number = stream_of_part_[demand.part];
    for (size_t i = number; i < std::min(number + kStreamsAhead, streams_.size()); ++i)
      streams_[i]->open();
    streams_[number]->draw(drawn_, settled_ + demand.places.size(), demand.next_row);
    slept_ns_ += streams_[number]->take_slept_ns();
    const uint32_t store = input_.mix.parts()[demand.part].store;
    for (size_t place = demand.places.begin; settled_ < drawn_.size(); ++place)
      slots_[places_[place]] = {settled_++, store};
  }

  const MixedInput input_;
  const LoaderOptions& options_ = input_.options;
  const Mixture& mixture_ = input_.mix.mixture();
  const uint64_t epoch_rows_ = input_.reader.epoch_rows(never_interrupt);
  const uint64_t indexed_row_bytes_ = input_.mix.mean_indexed_row_bytes();
  Streams streams_;
  std::vector<size_t> stream_of_part_;  // SIZE_MAX for a part that is not streamed.
  LaneThreads threads_;

  Position position_;
  bool epoch_begun_ = false;
  Mixture::Count next_position_ = 0;  // This rank's, in the mixture.
  std::atomic<bool> in_resumed_epoch_;
  std::atomic<bool> cancelled_{false};
  uint64_t slept_ns_ = 0;

  // The coming step, which keeps its rows if a file is damaged.
  std::vector<Slot> slots_;
  std::vector<Demand> demands_;
  std::vector<size_t> places_;
  std::vector<OwnedRecord> drawn_;
  size_t settled_ = 0;  // How many of `drawn_` have their slots.
};

}  // namespace

std::unique_ptr<Feed> mixed_feed(const MixedInput& input, const MemoryBudget& memory,
                                 Workers& workers, Slabs& slabs, Position start) {
  return std::make_unique<MixedFeed>(input, memory, workers, slabs, start);
}

}  // namespace fastread
