// Buffers and compresses a stream of bytes for each shard. For one thread at a time.
//
// A compressed stream is cut into blocks at fixed offsets. So a file's bytes depend on neither the
// number of threads nor the sizes of the appends.
#pragma once

#include <vector>

#include "writing/deflate.h"
#include "writing/output_files.h"

namespace fastread::writing {

class ShardStreams {
 public:
  // Compresses on up to `threads` threads, which last no longer than a call.
  ShardStreams(OutputFiles files, Compression compression, size_t threads);

  size_t size() const { return pending_.size(); }

  // Whether appending this many bytes would only copy them.
  bool has_room(size_t shard, size_t bytes) const {
    return pending_[shard].size() + bytes < block_size_;
  }

  void append(size_t shard, Bytes bytes, const Poll& poll);

  // Writes all that is left, and closes the files. No other call may follow.
  void finish(const Poll& poll);

 private:
  struct Block {
    size_t shard = 0;
    std::vector<uint8_t> plain;
  };

  void buffer(size_t shard, Bytes bytes);
  void queue_block(size_t shard, const Poll& poll);
  void write_queued_blocks(const Poll& poll);

  OutputFiles files_;
  Compression compression_;
  size_t threads_;
  size_t block_size_;
  std::vector<std::vector<uint8_t>> pending_;  // For each shard, less than a block.
  std::vector<DeflateFraming> framings_;
  std::vector<Block> queued_;
};

}  // namespace fastread::writing
