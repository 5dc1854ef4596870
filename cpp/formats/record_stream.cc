#include "formats/record_stream.h"

#include <sys/resource.h>

#include "base/uncached.h"

namespace fastread {
namespace {

// The rest of a record is read straight into its own memory if it has this many bytes.
constexpr size_t kLeastDirectRead = 32 * kKiB;
// Between records of this size, only headers are read into the window.
constexpr size_t kLeastUnbufferedRecord = 64 * kKiB;
constexpr size_t kLeastRead = 4 * kKiB;
// How far past max_record_bytes a container may look, to see where the next record starts.
constexpr uint64_t kLookaheadSlack = kMiB;
// A probe of a mapping costs two system calls.
constexpr uint64_t kBytesBetweenProbes = 2 * kMiB;

// Leaves a container that looks further ahead than the limit on copies allows.
struct LookaheadRefused : std::exception {};

long major_faults() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_majflt;
}

}  // namespace

RecordStream::RecordStream(const RecordFile& file, size_t file_number, Poll poll,
                           const Options& options)
    : file_(file),
      framed_(file.framed()),
      poll_(std::move(poll)),
      options_(options),
      next_{.offset = options.begin,
            .number = options.first_number,
            .file = static_cast<uint32_t>(file_number)} {
  options_.map &= framed_ != nullptr;
  if (options.slabs != nullptr) slabs_.emplace(*options.slabs);
}

void RecordStream::open() {
  if (options_.map && file_.seekable()) mapped_ = file_.random_access().mapped();
  if (!mapped_.empty()) return;
  window_ = std::make_unique<ReadWindow>(
      file_.stream(next_.offset, options_.end, poll_, options_.read_ahead), options_.buffer_bytes);
  fetched_ = next_.offset;
}

Bytes RecordStream::peek(uint64_t at, size_t size) {
  if (!window_) return mapped_.subspan(std::min(next_.offset + at, mapped_.size()));
  if (at > kLookaheadSlack && at - kLookaheadSlack > file_.options().max_record_bytes)
    file_.expect_allowed(at);
  const uint64_t wanted = at + size;
  const bool too_far = wanted > largest_copy_ && wanted > window_->capacity() && !skipping_;
  while (window_->bytes().size() < wanted) {
    // The file may well end before the window has to grow, which it does once it is half full.
    if (too_far && window_->bytes().size() > window_->capacity() / 2) {
      refused_bytes_ = wanted;
      throw LookaheadRefused();
    }
    if (!read_more()) break;
  }
  return window_->bytes().subspan(std::min(at, window_->bytes().size()));
}

uint64_t RecordStream::seek_to_likely_record(uint64_t before) {
  const uint64_t enough = framed_->framing_bytes();
  open();
  if (!window_) {
    const Bytes bytes = mapped_.first(std::min(before + enough, mapped_.size()));
    return next_.offset += framed_->find_record(bytes.subspan(next_.offset), mapped_.size());
  }
  while (window_->bytes().size() < enough && next_.offset < before && read_more()) {
    const size_t passed = framed_->find_record(window_->bytes(), file_.most_bytes());
    window_->drop(passed);
    next_.offset += passed;
  }
  return next_.offset;
}

void RecordStream::release_spare_memory() noexcept {
  if (window_) window_->shrink();
  if (slabs_) slabs_->release_reserved();
}

bool RecordStream::mapping_is_cold() {
  if (!options_.map || !file_.seekable() || file_.salvaged() || window_) return false;
  if (next_.offset < next_probe_) return false;
  next_probe_ = next_.offset + kBytesBetweenProbes;
  const long before = major_faults();
  try {
    if (mapped_.empty()) open();
  } catch (const Fault& fault) {
    throw fault.at(file_.place(next_.offset, next_.number));
  }
  // The bytes near a header may have been cached by opening or scanning the file.
  for (const uint64_t ahead : {200 * kKiB, 700 * kKiB}) {
    const uint64_t left = mapped_.size() - std::min(next_.offset, mapped_.size());
    if (left == 0) break;
    const uint8_t& byte = mapped_[next_.offset + (ahead < left ? ahead : left / 2)];
    std::ignore = uint8_t{*static_cast<const volatile uint8_t*>(&byte)};
  }
  return major_faults() != before;
}

void RecordStream::copy_all_records() {
  options_.map = options_.defer_large_records = false;
  mapped_ = {};
}

bool RecordStream::advance(OwnedRecord* out) {
  skipping_ = out == nullptr;
  refused_bytes_ = 0;
  try {
    if (framed_ != nullptr && mapped_.empty() && !window_ && !salvager_) {
      if (file_.salvaged())
        salvager_ = framed_->salvage(file_, next_.offset, poll_, options_.read_ahead);
      if (!salvager_) open();
    }
    if (!(window_            ? next_buffered(out)
          : !mapped_.empty() ? next_mapped(out)
          : salvager_        ? next_salvaged(out)
                             : next_unpacked(out)))
      return false;
  } catch (const Fault& fault) {
    throw fault.at(file_.place(chunks_ ? chunks_->offset() : next_.offset, next_.number));
  } catch (const LookaheadRefused&) {
    return false;
  }
  next_.offset += next_.size;
  ++next_.number;
  return true;
}

bool RecordStream::next_mapped(OwnedRecord* out) {
  const Bytes rest = mapped_.subspan(next_.offset);
  try {
    next_.size = framed_->record_size(*this, next_.offset, rest.size());
  } catch (const Fault&) {
    file_.random_access().expect_mapping_intact();
    throw;
  }
  if (next_.size == 0) {
    // A file that has shrunk reads as zeros, which some containers take for their end.
    if (!rest.empty()) file_.storage().expect_unchanged();
    file_.random_access().expect_mapping_intact();
    return false;
  }
  file_.expect_allowed(next_.size);
  next_.data = rest.data();
  // Each header tells where the next is, so without a guess every one would be a full cache miss.
  if (next_.size < rest.size() / 8) __builtin_prefetch(&rest[8 * next_.size]);
  if (out != nullptr) allocate(*out, 0);
  return true;
}

bool RecordStream::next_buffered(OwnedRecord* out) {
  next_.size = framed_->record_size(*this, next_.offset, file_.most_bytes() - next_.offset);
  if (next_.size == 0) return false;
  file_.expect_allowed(next_.size);
  const bool unread = skipping_ ? next_.size >= kLeastUnbufferedRecord
                                : options_.defer_large_records && next_.size > kLargestCopy &&
                                      !window_->stream().has_waited();
  if (unread && defer_record(out)) return true;
  if (next_.size > largest_copy_ && !skipping_) {
    refused_bytes_ = next_.size;
    return false;
  }

  uint8_t* copy = out != nullptr ? allocate(*out, next_.size) : nullptr;
  const Bytes buffered = window_->bytes();
  // The uncached copy reads to the end of a cache line, and needs the alignment of a slab's block.
  if (options_.bypass_cache && slabs_ && copy != nullptr &&
      next_.size + kCacheLine <= std::min(buffered.size(), Slabs::kLargest)) {
    copy_lines_uncached(buffered.first(next_.size), copy);
    window_->drop(next_.size);
  } else {
    consume_record(copy);
  }
  return true;
}

void RecordStream::consume_record(uint8_t* copy) {
  for (uint64_t done = 0; done < next_.size;) {
    const uint64_t wanted = next_.size - done;
    size_t got = 0;
    if (window_->bytes().empty() && copy != nullptr && wanted >= kLeastDirectRead) {
      got = window_->stream().read({copy + done, wanted});
      fetched_ += got;
    } else if (!window_->bytes().empty() || read_more()) {
      got = std::min<uint64_t>(wanted, window_->bytes().size());
      if (copy != nullptr) copy_bytes(window_->bytes().first(got), copy + done);
      window_->drop(got);
    }
    if (got == 0) throw cut_short(next_.size, done, framed_->cure_for_damage());
    done += got;
  }
}

bool RecordStream::defer_record(OwnedRecord* out) {
  const size_t buffered = window_->bytes().size();
  if (buffered >= next_.size || !window_->stream().jump(next_.size - buffered)) return false;
  window_->drop(buffered);
  fetched_ = next_.offset + next_.size;
  next_.data = nullptr;
  if (out != nullptr) allocate(*out, 0);
  return true;
}

bool RecordStream::next_salvaged(OwnedRecord* out) {
  const Bytes record = salvager_->next();
  next_.offset = salvager_->offset();
  next_.size = record.size();
  if (record.empty()) return false;
  if (out != nullptr) copy_bytes(record, allocate(*out, next_.size));
  return true;
}

bool RecordStream::next_unpacked(OwnedRecord* out) {
  if (!chunks_)
    chunks_ =
        file_.chunked()->stream(file_, next_.offset, next_.number, poll_, options_.read_ahead);
  const std::optional<uint64_t> size = chunks_->next_size();
  if (!size) return false;
  next_.offset = chunks_->offset();
  next_.size = kFlawBytes + *size;
  file_.expect_allowed(next_.size);
  if (out == nullptr) {
    chunks_->skip();
  } else if (next_.size > largest_copy_) {
    refused_bytes_ = next_.size;
    return false;
  } else {
    uint8_t* const record = allocate(*out, next_.size);
    store_flaw(record, chunks_->read({record + kFlawBytes, *size}));
  }
  return true;
}

uint8_t* RecordStream::allocate(OwnedRecord& out, uint64_t copied) {
  Block block;
  try {
    const size_t size = OwnedRecord::kHeadSize + copied;
    block = slabs_ ? slabs_->take(size) : heap_block(size);
  } catch (const std::bad_alloc&) {
    throw OutOfMemory(concat(describe(file_.place(next_.offset, next_.number)),
                             ": there is no memory for this record of ", next_.size,
                             " bytes; use a smaller window or batch_size"));
  }
  uint8_t* copy = block.get() + OwnedRecord::kHeadSize;
  if (copied != 0) next_.data = copy;
  out = {std::move(block), next_};
  return copy;
}

bool RecordStream::read_more() {
  // After a large record another is likely, and it is better read straight into its own memory. So
  // only its header is wanted now, unless the container has already looked further than that.
  const bool large = !file_.compressed() && next_.size >= kLeastUnbufferedRecord &&
                     window_->bytes().size() < kLeastRead &&
                     (next_.data != nullptr || skipping_ ||
                      (options_.defer_large_records && next_.size > kLargestCopy));
  const uint64_t wanted = large ? 0 : options_.likely_end - std::min(fetched_, options_.likely_end);
  const size_t got =
      window_->read_more(std::clamp<uint64_t>(wanted, kLeastRead, options_.buffer_bytes));
  fetched_ += got;
  return got != 0;
}

}  // namespace fastread
