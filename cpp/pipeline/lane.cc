#include "pipeline/lane.h"

#include "tfrecord/index_cache.h"

namespace fastread {
namespace {

constexpr size_t kBlockBytes = 256 * kKiB;
// A mapped record takes no memory of ours. Counting a page of it at most lets a lane run far enough
// ahead of large records that its reader seldom sleeps.
constexpr size_t kMostMappedWeight = 4 * kKiB;

}  // namespace

// Every block but the last uses up kBlockBytes of credit or more, so the ring is never full.
Lane::Lane(LaneContext& context, size_t file)
    : context_(context),
      file_(file),
      stream_(std::in_place, context.feed.files[file], file, context.feed.files.map()),
      blocks_(ceil_div(context.read_ahead, kBlockBytes)) {}

void Lane::grant(size_t bytes) {
  const int64_t before = credit_.fetch_add(static_cast<int64_t>(bytes));
  if (before <= 0 && before + static_cast<int64_t>(bytes) > 0) {
    context_.workers.submit(shared_from_this(), 0);
  }
}

bool Lane::next_block() {
  while (taken_ == block_.records.size()) {
    if (block_.error) std::rethrow_exception(std::exchange(block_.error, nullptr));
    if (block_.last) return false;
    Stopwatch watch;
    std::optional<Block> block;
    context_.progress.wait([&] {
      block = blocks_.try_pop();
      return block || context_.cancelled;
    });
    sleep_ns_ += watch.lap();
    if (!block) throw Cancelled();
    block_ = std::move(*block);
    taken_ = 0;
    if (!block_.last) grant(block_.bytes);
  }
  return true;
}

void Lane::run(size_t /*part*/) noexcept {
  const Stage stage = context_.feed.files[file_].compressed() ? Stage::kInflate : Stage::kRead;
  for (bool more = true; more && !context_.cancelled;) {
    Stopwatch watch;
    Block block;
    try {
      fill(block);
    } catch (...) {
      block.error = std::current_exception();
      block.last = true;
    }
    const bool last = block.last;
    const auto bytes = static_cast<int64_t>(block.bytes);
    if (last) stream_.reset();
    context_.feed.stats.ns(stage).add(watch.lap());
    blocks_.push(std::move(block));
    // Once the credit is spent another worker may take the lane, so the block must be in by then.
    more = !last && credit_.fetch_sub(bytes) > bytes;
    context_.progress.notify_one();
  }
}

void Lane::fill(Block& block) {
  if (!stream_) return;
  block.records.reserve(last_count_ + last_count_ / 8 + 1);
  for (HeldRecord record; block.bytes < kBlockBytes; block.records.push_back(std::move(record))) {
    if (!stream_->read(record)) {
      const RecordFile& file = context_.feed.files[file_];
      const RowIndex* index = context_.feed.index;
      if (index != nullptr && index->records(file_) != stream_->records()) {
        throw IndexCache().reject(file).at({file.name()});
      }
      block.last = true;
      return;
    }
    block.bytes += sizeof record +
                   (record.copy ? record.ref.size : std::min(record.ref.size, kMostMappedWeight));
  }
  last_count_ = block.records.size();
}

}  // namespace fastread
