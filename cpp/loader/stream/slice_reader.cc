#include "loader/stream/slice_reader.h"

#include "base/uncached.h"
#include "formats/chunk_table.h"
#include "io/file_stream.h"
#include "net/remote_stream.h"

namespace fastread {
namespace {

// A mapped or unread record takes no memory of ours. Counting a page of it at most lets a lane run
// far enough ahead of large records that the feeder seldom sleeps.
constexpr uint64_t kMostMappedWeight = 4 * kKiB;

}  // namespace

SliceBounds::SliceBounds(const StreamInput& input, SliceRead read)
    : slice(read.slice),
      earlier(std::move(read.earlier)),
      end_number(slice.count == UINT64_MAX ? UINT64_MAX : slice.first + slice.count) {
  const RowIndex* index = input.index;
  if (index == nullptr) return;
  end_number = std::min(end_number, index->records(slice.file));
  if (slice.first == 0 && slice.count == UINT64_MAX) return;
  const uint64_t first = earlier.empty() ? slice.first : earlier.front();
  if (const ChunkTable* chunks = index->chunks(slice.file); chunks != nullptr && first != 0) {
    const ChunkPlace chunk = chunks->chunk_of(std::min(first, chunks->records() - 1));
    start = {chunk.offset, chunk.first_record};
  }
  if (!index->has_offsets(slice.file)) return;
  start = {index->offset(slice.file, first), first};
  if (slice.count != UINT64_MAX) end_offset = index->offset(slice.file, end_number);
}

uint64_t weight_of(uint64_t record_size, bool copied) {
  return OwnedRecord::kHeadSize + (copied ? record_size : std::min(record_size, kMostMappedWeight));
}

SliceReader::SliceReader(LaneContext& context, const SliceBounds& bounds, RecordPosition from,
                         uint64_t stop)
    : context_(context),
      bounds_(bounds),
      stop_(stop),
      stream_(file(), bounds.slice.file, [&context] { context.throw_if_cancelled(); },
              {.map = context.input.files.should_map(),
               .slabs = &context.slabs,
               .bypass_cache = context.input.options.shuffle,
               // The workers that decode large records then read them, many at once.
               .defer_large_records =
                   !context.input.files.prefers_sequential_reads() && !file().salvaged(),
               .read_ahead = ReadAhead([&context] { return context.memory.for_downloads(); }),
               .buffer_bytes = context.memory.for_buffer(),
               .begin = from.offset,
               .end = bounds.end_offset,
               .first_number = from.number,
               .likely_end = stop}) {}

ReadTimes SliceReader::fill(Chunk& chunk, uint64_t weight, uint64_t largest_first) noexcept {
  return timed([&] {
    try {
      if (!may_read()) return;
      chunk.last = !collect(chunk, weight, largest_first,
                            [&](OwnedRecord& record) { return read_in_slice(record); });
      if (chunk.last) cache_count();
    } catch (...) {
      chunk.error = std::current_exception();
      chunk.last = true;
    }
  });
}

std::optional<uint64_t> SliceReader::guess(Chunk& chunk, uint64_t weight) noexcept {
  std::optional<uint64_t> start;
  timed([&] {
    try {
      if (!may_read()) return;
      start = stream_.seek_to_likely_record(stop_);
      collect(chunk, weight, weight, [&](OwnedRecord& record) {
        if (!stream_.read(record)) return false;
        if (file().salvaged()) file().container().verify(record.ref().bytes(), {});
        return true;
      });
    } catch (...) {
      // If the trouble is real, fill() meets it again and knows the record's number.
      start.reset();
    }
  });
  return start;
}

// Time spent waiting is no stage's work. It counts only if the feeder waits too.
template <typename Read>
ReadTimes SliceReader::timed(const Read& read) {
  Stopwatch watch;
  FileStream::take_waits();
  read();
  publish_uncached();
  const uint64_t elapsed = watch.lap();
  const FileStream::Waits local = FileStream::take_waits();
  const uint64_t wait = std::min(take_remote_wait_ns() + local.opening + local.reading, elapsed);
  context_.threads.note_chunk(local.reading != 0, /*certain=*/false);
  context_.input.stats.ns(file().needs_decompression() ? Phase::kInflate : Phase::kRead)
      .add(elapsed - wait);
  return {elapsed - wait, wait, local.reading != 0};
}

bool SliceReader::may_read() {
  if (!context_.threads.storage_is_slow()) {
    if (bounds_.empty() || !stream_.mapping_is_cold()) return true;
    context_.threads.note_chunk(true, /*certain=*/true);
    stream_.copy_all_records();
    return false;
  }
  stream_.copy_all_records();
  return true;
}

template <typename Read>
bool SliceReader::collect(Chunk& chunk, uint64_t weight, uint64_t largest_first, const Read& read) {
  chunk.records.reserve(last_count_ + last_count_ / 8 + 1);
  stream_.limit_copies(largest_first - OwnedRecord::kHeadSize);
  while (chunk.weight < weight && stream_.next_offset() < stop_) {
    OwnedRecord record;
    if (!read(record)) {
      if (stream_.refused_bytes() == 0) return false;
      break;
    }
    chunk.weight += weight_of(record.size(), stream_.last_was_copied());
    chunk.records.push_back(std::move(record));
    stream_.limit_copies(weight - std::min(chunk.weight, weight));
  }
  last_count_ = chunk.records.size();
  return true;
}

bool SliceReader::read_in_slice(OwnedRecord& record) {
  const FileSlice& slice = bounds_.slice;
  if (stream_.next_number() < slice.first) {
    const auto earlier = std::ranges::lower_bound(bounds_.earlier, stream_.next_number());
    skip_to(earlier != bounds_.earlier.end() ? *earlier : slice.first);
  }
  const bool is_earlier = stream_.next_number() < slice.first;
  if (!is_earlier && slice.count == 0) return false;
  const RowIndex* index = context_.input.index;
  if (index == nullptr && !is_earlier) return stream_.read(record);

  const bool expected = is_earlier || stream_.next_number() < bounds_.end_number;
  if (!expected && bounds_.end_number != index->records(slice.file)) {
    // Nobody reads the records after a cut, so the count is checked here, unless that would mean
    // a download.
    if (bounds_.end_number != index->kept(slice.file).end || index->has_offsets(slice.file) ||
        index->chunks(slice.file) != nullptr || file().storage().remote())
      return false;
    skip_to(index->records(slice.file));
    if (stream_.skip()) throw miscounted();
    return false;
  }
  const bool found = stream_.read(record);
  // A refusal says nothing yet: a container may look far ahead only to find the file's end.
  if (stream_.refused_bytes() == 0 && found != expected) throw miscounted();
  return found;
}

void SliceReader::skip_to(uint64_t number) {
  while (stream_.next_number() < number) {
    if (!stream_.skip()) throw miscounted();
    context_.throw_if_cancelled();
  }
}

DataError SliceReader::miscounted() const {
  if (context_.input.index != nullptr) return context_.input.index->mismatch(bounds_.slice.file);
  return {{file().name()},
          concat("the file ends after ", stream_.next_number(),
                 " records, and had more when the state was saved; restore the file, or begin the "
                 "epoch anew with set_epoch")};
}

void SliceReader::cache_count() const {
  const StreamInput& input = context_.input;
  if (file().seekable() || input.index != nullptr || bounds_.slice.count != UINT64_MAX ||
      stream_.met_damage() || input.counts->of(bounds_.slice.file).exact) {
    return;
  }
  context_.index_cache.save(IndexCache::key_of(file()), file(), FileIndex(stream_.next_number()));
}

}  // namespace fastread
