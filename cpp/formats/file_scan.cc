#include "formats/file_scan.h"

#include <map>
#include <mutex>

#include "formats/chunk_table.h"
#include "formats/header_scanner.h"
#include "formats/record_stream.h"

namespace fastread {
namespace {

// A scan reports progress, and may hand the rest of its segment to other threads, this often.
constexpr uint64_t kScanStretchBytes = 256 * kKiB;
constexpr uint64_t kUsualSegmentBytes = 32 * kMiB;
// On slow storage, the files together are divided into this many segments.
constexpr uint64_t kSlowSegments = 256;
constexpr uint64_t kLeastSegmentBytes = kMiB;
// Finding a segment's first record reads half a record, on average. A segment has enough records
// that this adds little: at least kLeastSegmentRecords, and one for each kSearchBytesPerRecord.
constexpr uint64_t kLeastSegmentRecords = 16;
constexpr uint64_t kSearchBytesPerRecord = 16 * kKiB;
constexpr uint64_t kSegmentAlignment = 4 * kKiB;

// A guess at the records that start in a range of a file. A payload may hold bytes that look like
// records, so the guess counts only from where the true chain of records meets it.
struct Segment {
  uint64_t end = 0;
  uint64_t first = 0;  // Where the first record of `sizes` starts.
  uint64_t next = 0;   // Where the last one ends.
  RecordSizes sizes;
};

// The scan of a seekable file. Its tasks own it, and the last to finish joins their segments.
class SegmentedScan : public std::enable_shared_from_this<SegmentedScan> {
 public:
  SegmentedScan(const RecordFile& file, ScanOptions options)
      : file_(file), options_(std::move(options)) {}

  void scan(uint64_t begin, uint64_t end, IoTask& task) {
    Segment segment = guess(begin, end, task);
    {
      const std::scoped_lock lock(mutex_);
      finished_bytes_ += segment.end - begin;
      segments_.emplace(begin, std::move(segment));
      if (finished_bytes_ != file_.stored_bytes()) return;
    }
    options_.on_done(join(task.poll()), false);
  }

 private:
  Segment guess(uint64_t begin, uint64_t end, IoTask& task) {
    Segment segment{end, begin, begin, {}};
    uint64_t reported = begin;
    const auto report = [&](uint64_t at) {
      options_.on_progress(at - std::exchange(reported, at));
    };
    const uint64_t stretch = options_.segment_bytes != 0 ? 1 : kScanStretchBytes;
    try {
      HeaderScanner scanner(file_, task.poll());
      if (begin != 0) segment.first = segment.next = scanner.search(begin, end);
      while (segment.next < segment.end) {
        const uint64_t goal = std::min(segment.next + stretch, segment.end);
        scanner.scan(segment.next, goal, segment.sizes);
        if (segment.next < goal || segment.next >= segment.end) break;
        report(segment.next);
        divide(segment, task);
      }
    } catch (const Fault&) {  // NOLINT(bugprone-empty-catch)
      // If the damage is real, join() meets it and knows the record's number.
    }
    report(segment.end);
    return segment;
  }

  uint64_t segment_bytes(const Segment& so_far, bool slow) const {
    if (options_.segment_bytes != 0) return options_.segment_bytes;
    const uint64_t mean = (so_far.next - so_far.first) / so_far.sizes.count();
    const uint64_t records = std::max(kLeastSegmentRecords, mean / kSearchBytesPerRecord);
    if (mean > file_.stored_bytes() / records) return file_.stored_bytes();
    const uint64_t usual = slow ? std::clamp(options_.total_bytes / kSlowSegments,
                                             kLeastSegmentBytes, kUsualSegmentBytes)
                                : kUsualSegmentBytes;
    return std::max(usual, mean * records);
  }

  // Gives what is left of a long segment to new tasks, but for one share.
  void divide(Segment& segment, IoTask& task) {
    if (!file_.framed()->can_guess_records()) return;
    const uint64_t left = segment.end - segment.next;
    const uint64_t shares = left / segment_bytes(segment, task.storage_is_slow());
    const uint64_t alignment = options_.segment_bytes != 0 ? 1 : kSegmentAlignment;
    const auto start_of = [&](uint64_t share) {
      if (share >= shares) return segment.end;
      return (segment.next + left / shares * share) / alignment * alignment;
    };
    for (uint64_t share = 1; share < shares; ++share) {
      task.add([self = shared_from_this(), begin = start_of(share),
                end = start_of(share + 1)](IoTask& part) { self->scan(begin, end, part); });
    }
    segment.end = start_of(1);
  }

  // Follows the true chain of records through the segments, and scans where a guess is wrong.
  FileIndex join(const Poll& poll) {
    RecordSizes sizes;
    uint64_t at = 0;
    try {
      for (; !segments_.empty(); segments_.erase(segments_.begin())) {
        Segment& segment = segments_.begin()->second;
        if (at == 0 && segment.first == 0) {
          sizes = std::move(segment.sizes);
          at = segment.next;
        } else {
          uint64_t guessed = segment.first;
          segment.sizes.for_each([&](uint64_t size) {
            if (guessed == at) {
              sizes.add(size);
              at += size;
            }
            guessed += size;
          });
        }
        poll();
        if (at < segment.end) HeaderScanner(file_, poll).scan(at, segment.end, sizes);
      }
    } catch (const Fault& fault) {
      throw fault.at(file_.place(at, sizes.count()));
    }
    return {file_, 0, sizes};
  }

  const RecordFile& file_;
  const ScanOptions options_;
  std::mutex mutex_;                      // Guards the members below, until all have finished.
  std::map<uint64_t, Segment> segments_;  // Those that are finished, by where they begin.
  uint64_t finished_bytes_ = 0;
};

void scan_by_streaming(const RecordFile& file, const Poll& poll, const ScanOptions& options) {
  RecordStream stream(file, 0, poll);
  RecordSizes sizes;
  std::vector<uint64_t> gaps;
  std::optional<uint64_t> first;
  uint64_t last_begin = 0;
  uint64_t last_end = 0;
  const auto add = [&](uint64_t begin, uint64_t end) {
    if (!file.seekable()) return;
    if (begin != last_end) gaps.push_back(last_end);
    if (first) sizes.add(begin - last_begin);
    first = first.value_or(begin);
    last_begin = begin;
    last_end = end;
  };
  for (; stream.skip(); poll()) add(stream.last_offset(), stream.next_offset());
  add(last_end, 0);  // A cached index has no gaps, so the last record must not take in a tar's end.
  options.on_progress(file.stored_bytes());
  options.on_done(file.seekable() ? FileIndex(file, first.value_or(0), sizes, std::move(gaps))
                                  : FileIndex(stream.next_number()),
                  stream.met_damage());
}

// For a seekable file of chunks whose footer cannot be trusted.
void scan_chunks(const RecordFile& file, const Poll& poll, const ScanOptions& options) {
  RecordStream stream(file, 0, poll);
  ChunkTable::Builder chunks;
  ChunkEntry chunk;
  for (; stream.skip(); poll()) {
    if (stream.last_offset() != chunk.offset)
      chunks.add(std::exchange(chunk, {stream.last_offset()}));
    ++chunk.records;
    chunk.payload_bytes += stream.last_size() - kFlawBytes;
  }
  chunks.add(chunk);
  const bool damaged =
      stream.met_damage() || file.chunk_summary().value_or(ChunkSummary()).footer_fault;
  options.on_progress(file.stored_bytes());
  options.on_done(
      FileIndex(std::make_shared<ChunkTable>(file, std::move(chunks), file.stored_bytes())),
      damaged);
}

}  // namespace

void scan_file(const RecordFile& file, IoTask& task, ScanOptions options) {
  if (file.seekable() && file.chunked() != nullptr) return scan_chunks(file, task.poll(), options);
  if (!file.seekable() || file.salvaged()) return scan_by_streaming(file, task.poll(), options);
  std::make_shared<SegmentedScan>(file, std::move(options))->scan(0, file.stored_bytes(), task);
}

}  // namespace fastread
