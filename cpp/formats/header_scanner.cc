#include "formats/header_scanner.h"

#include "io/sniff.h"

namespace fastread {
namespace {

// Copying this much costs about as much as a system call, so longer gaps are not read.
constexpr size_t kLongestGapRead = 8 * kKiB;
constexpr size_t kLongestScanRead = 128 * kKiB;

}  // namespace

void HeaderScanner::scan(uint64_t& at, uint64_t end, RecordSizes& sizes) {
  while (at < end) {
    record_ = at;
    const uint64_t size = file_.framed()->record_size(*this, at, file_.stored_bytes() - at);
    if (size == 0) return;
    sizes.add(size);
    at += size;
  }
}

uint64_t HeaderScanner::search(uint64_t at, uint64_t end) {
  const uint64_t enough = file_.container().framing_bytes();
  while (at < end && at + enough <= file_.stored_bytes()) {
    record_ = at;
    const Bytes bytes = peek(0, kLongestScanRead);
    const size_t found = file_.framed()->find_record(bytes, file_.stored_bytes());
    at += found;
    if (found + enough <= bytes.size()) return std::min(at, end);
  }
  return end;
}

Bytes HeaderScanner::peek(uint64_t at, size_t size) {
  const uint64_t offset = record_ + at;
  if (offset >= file_.stored_bytes()) return {};
  const uint64_t left = file_.stored_bytes() - offset;
  if (offset < begin_ || offset + std::min(size, left) > begin_ + filled_) {
    // Reads double while headers lie close together, and start small again after a long gap.
    const bool near = offset < last_peek_ + kLongestGapRead;
    const size_t usual = near ? std::min(2 * filled_, kLongestScanRead) : 0;
    read(offset, std::min(std::max({size, usual, kSniffBytes}), left));
  }
  last_peek_ = offset;
  return Bytes(buffer_.data(), filled_).subspan(offset - begin_);
}

void HeaderScanner::read(uint64_t offset, size_t size) {
  poll_();
  const uint64_t end = begin_ + filled_;
  const size_t kept = offset >= begin_ && offset < end ? end - offset : 0;
  const bool stream_continues =
      kept != 0 || (stream_ && offset >= end && stream_->jump(offset - end));
  if (!stream_continues) stream_ = file_.stream(offset, UINT64_MAX, poll_);
  const uint8_t* const overlap = buffer_.data() + filled_ - kept;
  Memory old;
  if (buffer_.size() < size) old = std::exchange(buffer_, Memory(std::max(size, kLongestScanRead)));
  if (kept != 0) std::memmove(buffer_.data(), overlap, kept);
  begin_ = offset;
  for (filled_ = kept; filled_ < size;)
    filled_ += stream_->read({buffer_.data() + filled_, size - filled_});
}

}  // namespace fastread
