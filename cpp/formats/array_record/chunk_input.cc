#include "formats/array_record/chunk_input.h"

#include <algorithm>

#include "io/sniff.h"

namespace fastread::riegeli {
namespace {

constexpr size_t kInputReadBytes = 128 * kKiB;

}  // namespace

ChunkInput::ChunkInput(const RecordFile& file, uint64_t begin, uint64_t end, const Poll& poll,
                       const ReadAhead& read_ahead)
    : file_(file),
      poll_(poll),
      window_(file.stream(begin, end, poll, read_ahead),
              std::clamp<uint64_t>(end - begin, kKiB, kInputReadBytes)),
      offset_(begin) {}

Bytes ChunkInput::peek(size_t size) {
  while (window_.bytes().size() < size) {
    poll_();
    if (window_.read_more(kInputReadBytes) == 0) break;
  }
  return window_.bytes();
}

void ChunkInput::drop(size_t size) {
  window_.drop(size);
  offset_ += size;
}

ChunkHeader ChunkInput::header() {
  return checked_chunk_header(peek(offset_ == 0 ? kSniffBytes : kMostHeaderBytes), offset_,
                              file_.stored_bytes());
}

bool ChunkInput::read_data(const ChunkHeader& chunk, MutableBytes out) {
  bool sound = true;
  const auto take = [&](size_t size) {
    const size_t stored = offset_after(offset_, size) - offset_;
    const Bytes bytes = peek(stored);
    if (bytes.size() < stored) throw cut_chunk();
    sound &= chunk.owns_block_headers(bytes.first(stored), offset_);
    return bytes.first(stored);
  };
  if (offset_ == chunk.offset) drop(take(kChunkHeaderBytes).size());
  while (!out.empty()) {
    const MutableBytes piece = out.first(std::min(out.size(), kInputReadBytes / 4));
    const Bytes stored = take(piece.size());
    copy_without_block_headers(stored, offset_, piece);
    drop(stored.size());
    out = out.subspan(piece.size());
  }
  return sound;
}

bool ChunkInput::move_to(uint64_t offset) {
  while (offset_ < offset) {
    if (window_.bytes().empty() && window_.stream().jump(offset - offset_)) {
      offset_ = offset;
    } else {
      if (at_end()) return false;
      drop(std::min(window_.bytes().size(), offset - offset_));
    }
  }
  return true;
}

void ChunkInput::find_next_chunk() {
  const uint64_t damaged = offset_;
  while (!at_end()) {
    // A record may hold chunks of its own, so a block header is believed before a search.
    const uint64_t block = ceil_div(offset_, kBlockBytes) * kBlockBytes;
    const size_t before = block - offset_;
    const Bytes bytes = peek(before + kMostHeaderBytes);
    const std::optional<CutChunk> cut =
        parse_block_header(bytes.subspan(std::min(before, bytes.size())), block);
    if (cut && (cut->begin < offset_ || cut->begin == damaged)) {
      move_to(cut->end);
      return;
    }
    if (before == 0 && offset_ != damaged && parse_chunk_header(bytes, offset_)) return;
    if (before == 0) {
      move_to(offset_ + kBlockHeaderBytes + 1);
      continue;
    }
    for (size_t at = offset_ == damaged ? 1 : 0; at < std::min(before, bytes.size()); ++at) {
      if (parse_chunk_header(bytes.subspan(at), offset_ + at)) return drop(at);
    }
    move_to(block);
  }
}

}  // namespace fastread::riegeli
