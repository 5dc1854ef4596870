#include "writing/shard_streams.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace fastread::writing {
namespace {

constexpr size_t kAllPendingBytes = 64 * kMiB;
constexpr size_t kLargestBlock = 256 * kKiB;
constexpr size_t kSmallestBlock = 512;
constexpr size_t kQueuedBytesPerThread = kMiB;

}  // namespace

ShardStreams::ShardStreams(OutputFiles files, Compression compression, size_t threads)
    : files_(std::move(files)),
      compression_(compression),
      threads_(threads),
      block_size_(std::clamp(std::bit_floor(kAllPendingBytes / files_.size()), kSmallestBlock,
                             kLargestBlock)),
      pending_(files_.size()),
      framings_(files_.size(), DeflateFraming(compression)) {}

void ShardStreams::append(size_t shard, Bytes bytes, const Poll& poll) {
  while (!has_room(shard, bytes.size())) {
    if (compression_ == Compression::kNone) {
      files_.append(shard, pending_[shard], bytes);
      pending_[shard].clear();
      return;
    }
    const size_t room = block_size_ - pending_[shard].size();
    buffer(shard, bytes.first(room));
    bytes = bytes.subspan(room);
    queue_block(shard, poll);
  }
  buffer(shard, bytes);
}

void ShardStreams::finish(const Poll& poll) {
  for (size_t shard = 0; shard < size(); ++shard) {
    poll();
    if (pending_[shard].empty()) continue;
    if (compression_ == Compression::kNone) {
      files_.append(shard, pending_[shard]);
    } else {
      queue_block(shard, poll);
    }
  }
  if (compression_ != Compression::kNone) {
    write_queued_blocks(poll);
    for (size_t shard = 0; shard < size(); ++shard) files_.append(shard, framings_[shard].ending());
  }
  files_.close(poll);
}

void ShardStreams::buffer(size_t shard, Bytes bytes) {
  if (bytes.empty()) return;
  pending_[shard].reserve(block_size_);
  pending_[shard].insert(pending_[shard].end(), bytes.begin(), bytes.end());
}

void ShardStreams::queue_block(size_t shard, const Poll& poll) {
  queued_.push_back({shard, std::exchange(pending_[shard], {})});
  if (queued_.size() * block_size_ >= threads_ * kQueuedBytesPerThread) write_queued_blocks(poll);
}

void ShardStreams::write_queued_blocks(const Poll& poll) {
  std::vector<DeflatedBlock> blocks(queued_.size());
  const size_t threads = std::min(threads_, blocks.size()) > 1 ? threads_ : 0;
  parallel_for(blocks.size(), threads, poll, [&](size_t i, const Poll& cancel) {
    cancel();
    blocks[i] = deflate_block(queued_[i].plain, compression_);
  });
  for (size_t i = 0; i < blocks.size(); ++i) {
    const size_t shard = queued_[i].shard;
    files_.append(shard, framings_[shard].add(blocks[i]), blocks[i].bytes);
  }
  queued_.clear();
}

}  // namespace fastread::writing
