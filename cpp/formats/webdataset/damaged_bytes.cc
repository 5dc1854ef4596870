#include "formats/webdataset/damaged_bytes.h"

#include <algorithm>
#include <deque>
#include <utility>

namespace fastread {
namespace {

constexpr size_t kSalvageReadBytes = 128 * kKiB;
constexpr uint64_t kNoneSuspect = UINT64_MAX;

// Reads all of `stream`. For each break, returns where the bytes that fail a checksum start,
// counting from the previous break. They reach up to their own break.
std::deque<uint64_t> find_suspect_starts(ByteStream& stream, const Poll& poll) {
  std::deque<uint64_t> starts;
  const Memory scratch(kSalvageReadBytes);
  for (uint64_t offset = 0;; poll()) {
    try {
      const size_t got = stream.read({scratch.data(), kSalvageReadBytes});
      if (got == 0) return starts;
      offset += got;
    } catch (const BrokenCompression& fault) {
      starts.push_back(fault.suspect_bytes ? offset - *fault.suspect_bytes : kNoneSuspect);
      offset = 0;
    }
  }
}

// Overwrites the suspect bytes of a stream. A read lies within one compressed member, so either all
// of its bytes are suspect or none.
class BlankingStream final : public ByteStream {
 public:
  BlankingStream(std::unique_ptr<ByteStream> input, std::deque<uint64_t> suspect_starts)
      : input_(std::move(input)), suspect_starts_(std::move(suspect_starts)) {}

  size_t read(MutableBytes out) override try {
    const size_t got = input_->read(out);
    offset_ += got;
    if (!suspect_starts_.empty() && suspect_starts_.front() < offset_)
      std::ranges::fill(out.first(got), 0xff);
    return got;
  } catch (const BrokenCompression&) {
    if (!suspect_starts_.empty()) suspect_starts_.pop_front();
    offset_ = 0;
    throw;
  }

 private:
  std::unique_ptr<ByteStream> input_;
  std::deque<uint64_t> suspect_starts_;
  uint64_t offset_ = 0;  // From the previous break.
};

std::unique_ptr<ByteStream> open_damaged(const RecordFile& file, uint64_t offset, const Poll& poll,
                                         const ReadAhead& read_ahead) {
  const auto open = [&] { return file.stream(offset, UINT64_MAX, poll, read_ahead); };
  if (!file.compressed()) return open();
  std::deque<uint64_t> starts = find_suspect_starts(*open(), poll);
  return std::make_unique<BlankingStream>(open(), std::move(starts));
}

}  // namespace

DamagedBytes::DamagedBytes(const RecordFile& file, uint64_t offset, const Poll& poll,
                           const ReadAhead& read_ahead)
    : poll_(poll),
      window_(open_damaged(file, offset, poll, read_ahead), 2 * kSalvageReadBytes),
      offset_(offset) {}

Bytes DamagedBytes::peek(uint64_t at, size_t size) {
  while (window_.bytes().size() < at + size && read_more()) continue;
  return window_.bytes().subspan(std::min(at, window_.bytes().size()));
}

void DamagedBytes::drop(uint64_t size) {
  while (size != 0 && !peek(0, 1).empty()) {
    const size_t step = std::min(size, window_.bytes().size());
    window_.drop(step);
    offset_ += step;
    size -= step;
  }
}

std::string DamagedBytes::pass_break() {
  drop(UINT64_MAX);
  return std::exchange(break_, {});
}

bool DamagedBytes::read_more() {
  if (has_break()) return false;
  try {
    poll_();
    return window_.read_more(kSalvageReadBytes) != 0;
  } catch (const BrokenCompression& fault) {
    break_ = fault.what();
    return false;
  } catch (const Fault&) {
    storage_failed_ = true;
    throw;
  }
}

}  // namespace fastread
