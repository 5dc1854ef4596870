#include "loader/stream/stream_order.h"

#include <numeric>

namespace fastread {
namespace {

constexpr uint64_t kDrawsBetweenPolls = uint64_t{1} << 20;

// Stands for a record in a shuffle buffer that has no limit in bytes.
struct RecordNumber {
  uint64_t number;
  static uint64_t size() { return 0; }
};

// The part of `slice` that is left once `taken` of its records have gone.
SliceRead rest_of(FileSlice slice, uint64_t taken, bool has_more, std::vector<uint64_t> earlier) {
  const uint64_t reached = slice.first + taken;
  if (!has_more) {
    slice = {slice.file, earlier.empty() ? 0 : earlier.back() + 1, 0};
  } else {
    slice.first = reached;
    if (slice.count != UINT64_MAX) slice.count -= taken;
  }
  return {slice, std::move(earlier), reached};
}

StreamOrder::Shape whole_shape(const StreamInput& input) {
  const LoaderOptions& options = input.options;
  const bool has_rounds =
      options.shuffle && !options.window && input.interleave != kVersion1Interleave;
  return {options.shuffle ? input.interleave : 1, kUsualFilesAhead,
          buffer_limit(options.shuffle, options.window),
          has_rounds ? Rounds(Rounds::kMostRows, Rounds::kBytes) : Rounds(),
          options.batching.world > 1 || (input.index != nullptr && input.index->is_cut())};
}

}  // namespace

StreamOrder::StreamOrder(const StreamInput& input) : StreamOrder(input, whole_shape(input)) {}

uint64_t StreamOrder::buffer_key(uint64_t epoch) const {
  return shuffle_buffer_key(input_.options.seed, epoch, input_.options.batching);
}

std::vector<FileSlice> StreamOrder::slices(uint64_t epoch) const {
  const LoaderOptions& options = input_.options;
  std::optional<uint64_t> key;
  if (options.shuffle) key = key_for(options.seed, epoch, Draw::kFileOrder);
  if (input_.index == nullptr) return whole_files(input_.files.size(), key);
  return input_.index->in_records(
      options.batching.world == 1
          ? whole_files(input_.files.size(), key)
          : slices_of_rank(input_.index->first_rows(), key, options.batching));
}

SliceLength StreamOrder::ended(const FileSlice& slice, uint64_t records) const {
  return {records, true, input_.files[slice.file].storage().size().value_or(0),
          shape_.cuts_files ? input_.index->records(slice.file) : records};
}

std::vector<SliceLength> StreamOrder::known_lengths(std::span<const FileSlice> slices) const {
  std::vector<SliceLength> lengths;
  lengths.reserve(slices.size());
  for (const FileSlice& slice : slices) {
    if (input_.index != nullptr) {
      lengths.push_back(ended(slice, std::min(slice.count, input_.index->records(slice.file))));
    } else {
      const SliceLength known = input_.counts->of(slice.file);
      lengths.push_back(known.exact ? ended(slice, known.records) : known);
    }
  }
  return lengths;
}

uint64_t StreamOrder::records_taken_by(uint64_t row) const {
  return limits_bytes() ? row : row + shape_.limit.rows - 1;
}

std::vector<uint64_t> StreamOrder::buffered_records(uint64_t epoch, uint64_t row, uint64_t taken,
                                                    const Poll& poll) const {
  if (taken <= row) return {};
  const uint64_t key = buffer_key(epoch);
  ShuffleBuffer<RecordNumber> buffer;
  for (uint64_t added = 0; buffer.drawn() < row;) {
    while (added < taken && buffer.has_room(shape_.limit)) buffer.add({added++});
    buffer.draw(key, added == taken);
    if (buffer.drawn() % kDrawsBetweenPolls == 0) poll();
  }
  std::vector<uint64_t> numbers;
  for (const RecordNumber& record : buffer.held()) numbers.push_back(record.number);
  return numbers;
}

std::optional<Resumption> StreamOrder::resume(uint64_t epoch, uint64_t row,
                                              const Poll& poll) const {
  const std::vector<FileSlice> all = slices(epoch);
  const std::vector<SliceLength> lengths = known_lengths(all);
  InterleaveReplay ahead(lengths, width(), first_round());
  if (!ahead.advance_to(records_taken_by(row))) return std::nullopt;
  // A buffer with a limit in bytes is known only at the start of a round, where it is empty.
  const uint64_t taken = limits_bytes() ? ahead.rounds().first() : ahead.taken();

  const std::vector<uint64_t> buffered = buffered_records(epoch, row, taken, poll);
  std::vector<size_t> oldest_first(buffered.size());
  std::iota(oldest_first.begin(), oldest_first.end(), 0);
  std::ranges::sort(oldest_first, {}, [&](size_t place) { return buffered[place]; });

  struct Held {
    std::vector<uint64_t> records;
    std::vector<size_t> places;
  };
  std::vector<Held> held(ahead.opened());
  InterleaveReplay replay(lengths, width(), first_round());
  for (const size_t place : oldest_first) {
    replay.advance_to(buffered[place]);
    const InterleaveReplay::Cursor found = replay.take().value_or(InterleaveReplay::Cursor());
    held[found.slice].records.push_back(all[found.slice].first + found.record);
    held[found.slice].places.push_back(place);
  }
  replay.advance_to(taken);

  Resumption at{{}, 0, replay.active().size(), replay.turn(), taken, replay.rounds(), {}};
  const auto add_rest = [&](size_t slice, uint64_t gone) {
    const bool has_more = !lengths[slice].exact || gone < lengths[slice].records;
    at.reads.push_back(rest_of(all[slice], gone, has_more, std::move(held[slice].records)));
    at.places.insert(at.places.end(), held[slice].places.begin(), held[slice].places.end());
  };
  std::vector<bool> active(replay.opened());
  for (const InterleaveReplay::Cursor& cursor : replay.active()) active[cursor.slice] = true;
  for (size_t slice = 0; slice < replay.opened(); ++slice) {
    if (!active[slice] && !held[slice].places.empty()) add_rest(slice, lengths[slice].records);
  }
  at.ended = at.reads.size();
  for (const InterleaveReplay::Cursor& cursor : replay.active())
    add_rest(cursor.slice, cursor.record);
  for (size_t slice = replay.opened(); slice < all.size(); ++slice)
    at.reads.push_back({all[slice]});
  return at;
}

std::vector<int64_t> StreamOrder::counts_for_state(Position position) const {
  const std::vector<SliceLength> lengths = known_lengths(slices(position.epoch));
  InterleaveReplay replay(lengths, width(), first_round());
  if (!replay.advance_to(records_taken_by(position.row))) return {};
  std::vector<int64_t> counts(replay.opened());
  for (size_t i = 0; i < counts.size(); ++i) counts[i] = static_cast<int64_t>(lengths[i].records);
  for (const InterleaveReplay::Cursor& cursor : replay.active()) {
    const SliceLength& length = lengths[cursor.slice];
    if (!length.exact || cursor.record < length.records) counts[cursor.slice] = -1;
  }
  return counts;
}

bool StreamOrder::learn_counts(Position position, std::span<const int64_t> counts) const {
  const std::vector<FileSlice> all = slices(position.epoch);
  if (counts.size() > all.size()) return false;
  std::vector<SliceLength> lengths(all.size());
  for (size_t i = 0; i < counts.size(); ++i) {
    lengths[i] =
        counts[i] < 0 ? SliceLength{UINT64_MAX} : ended(all[i], static_cast<uint64_t>(counts[i]));
  }
  // Rounds do not change which record comes when.
  InterleaveReplay replay(lengths, width(), Rounds());
  if (!replay.advance_to(records_taken_by(position.row)) || replay.opened() != counts.size())
    return false;
  for (const InterleaveReplay::Cursor& cursor : replay.active()) {
    SliceLength& length = lengths[cursor.slice];
    if (length.exact && length.records != cursor.record) return false;
    length.records = cursor.record;
  }
  for (size_t i = 0; i < counts.size(); ++i)
    input_.counts->note(all[i].file, lengths[i].records, lengths[i].exact);
  return true;
}

uint64_t own_rows_before(const Batching& batching, uint64_t rows, uint64_t& row) {
  const Schedule epoch(batching, rows);
  // Only the last two steps can be short.
  uint64_t step = std::min(row / (batching.batch_size * batching.world),
                           std::max<uint64_t>(epoch.steps(), 2) - 2);
  uint64_t own = step * batching.batch_size;
  for (; step < epoch.steps() && epoch.start_of(step) < row; ++step)
    own += epoch.share_of(epoch.step(step)).size();
  row = epoch.start_of(step);
  return own;
}

std::vector<int64_t> stream_counts_at(const StreamInput& input, Position position) {
  return StreamOrder(input).counts_for_state(position);
}

bool learn_stream_counts(const StreamInput& input, Position position,
                         std::span<const int64_t> counts) {
  return StreamOrder(input).learn_counts(position, counts);
}

}  // namespace fastread
