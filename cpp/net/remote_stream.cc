#include "net/remote_stream.h"

#include <bit>
#include <deque>
#include <mutex>

#include "net/download_cache.h"

namespace fastread {
namespace {

constexpr uint64_t kQueueBlock = BlockQueue::kBlockBytes;
// Each cache entry holds this many bytes of the object, so the number must not change. It is also
// the largest range.
constexpr uint64_t kEntryBytes = 4 * kMiB;
constexpr uint64_t kFirstWindow = 4 * kEntryBytes;
constexpr uint64_t kLargestWindow = 64 * kEntryBytes;
// One long transfer has a block that is being filled and one that is being read, beside its queue.
constexpr uint64_t kUnqueuedBlocks = 2;
constexpr uint64_t kLargestQueue = 2 * kMiB;

thread_local uint64_t wait_ns = 0;

// What streams with and without ranges both do: start transfers, and take their blocks.
class BlockStream : public ByteStream {
 protected:
  struct Source {
    std::shared_ptr<BlockQueue> blocks;
    Download download;
  };

  BlockStream(const RemoteObject& object, Poll poll, ReadAhead read_ahead)
      : object_(object),
        downloader_(object.http()),
        claim_(downloader_.stream_memory(), object.http().options().buffer_bytes),
        poll_(std::move(poll)),
        read_ahead_(std::move(read_ahead)) {}

  uint64_t allowance() const { return std::min(read_ahead_.bytes(), claim_.fair_share()); }

  Source start(uint64_t begin, uint64_t end, size_t most_blocks = SIZE_MAX) {
    auto blocks = std::make_shared<BlockQueue>(downloader_.stream_memory().pool());
    blocks->set_limit(most_blocks);
    return {blocks, downloader_.start(object_.request(begin, end, blocks))};
  }

  // Waits for the source's next block, which has size 0 at the end. A failure is thrown once the
  // bytes before it have been taken.
  BlockQueue::Block take(const Source& source) {
    BlockQueue::Block block = source.blocks->take();
    if (block.size == 0) {
      Stopwatch watch;
      downloader_.wait([&] { return source.download->done() || source.blocks->ready(); }, poll_);
      wait_ns += watch.lap();
      has_waited_ = true;
      block = source.blocks->take();
      if (block.size == 0) source.download->expect_success();
    }
    return block;
  }

  const RemoteObject& object_;
  Downloader downloader_;
  StreamMemory::Claim claim_;
  BlockQueue::Block block_;
  Bytes rest_;  // The unread part of block_.
  bool has_waited_ = false;

 private:
  Poll poll_;
  ReadAhead read_ahead_;
};

// For a server without ranges: one long transfer, which pauses while its queue is full.
class WholeStream final : public BlockStream {
 public:
  WholeStream(const RemoteObject& object, Poll poll, ReadAhead read_ahead)
      : BlockStream(object, std::move(poll), std::move(read_ahead)) {}

  size_t read(MutableBytes out) override {
    if (rest_.empty()) {
      if (object_.version().size == 0) return 0;
      block_ = {};
      const size_t most_blocks = resize_claim();
      if (!source_.download) source_ = start(0, kUnknownSize, most_blocks);
      source_.blocks->set_limit(most_blocks);
      if (source_.blocks->should_resume()) downloader_.wake();
      block_ = take(source_);
      if (block_.size == 0) return 0;
      rest_ = block_.bytes();
    }
    return read_bytes(rest_, out);
  }

 private:
  // Moves the claim towards the allowance, and returns how many blocks may be queued. The claim
  // shrinks no faster than blocks are read.
  size_t resize_claim() {
    constexpr uint64_t kLeast = (kUnqueuedBlocks + 1) * kQueueBlock;
    if (claim_.bytes() == 0) claim_.add(kLeast);
    const uint64_t wanted =
        std::clamp(allowance(), kLeast, kLargestQueue) / kQueueBlock * kQueueBlock;
    if (claim_.bytes() > wanted) claim_.release(kQueueBlock);
    if (claim_.bytes() < wanted && !claim_.try_add(wanted - claim_.bytes())) {
      claim_.try_add(kQueueBlock);
    }
    return claim_.bytes() / kQueueBlock - kUnqueuedBlocks;
  }

  Source source_;
};

// For a server with ranges. A range is asked for only once there is room for all of it, so no
// transfer ever pauses.
class RangeStream final : public BlockStream, StreamMemory::Holder {
 public:
  // A part of the object bypasses the cache, whose entries must be whole.
  RangeStream(const RemoteObject& object, Poll poll, ReadAhead read_ahead, uint64_t begin,
              uint64_t end)
      : BlockStream(object, std::move(poll), std::move(read_ahead)),
        size_(std::min(end, object.version().size)),
        cache_(object.version().validator().empty() || begin != 0 || size_ != object.version().size
                   ? ""
                   : object.http().options().cache),
        offset_(std::min(begin, size_)) {
    downloader_.stream_memory().add_holder(*this);
  }
  RangeStream(const RangeStream&) = delete;
  RangeStream& operator=(const RangeStream&) = delete;
  ~RangeStream() override { downloader_.stream_memory().remove_holder(*this); }

  size_t read(MutableBytes out) override {
    if (rest_.empty()) {
      const std::scoped_lock lock(mutex_);
      claim_.release(std::exchange(block_, {}).size);
      if (!ranges_.empty() && offset_ == ranges_.front().end) drop_front();
      if (offset_ == size_) return 0;
      prefetch();
      if (!ranges_.front().source.download && open_cached()) return read_cached(out);
      take_block();
    }
    return read_bytes(rest_, out);
  }

 private:
  struct Range {
    uint64_t end;
    Source source;  // Empty for a whole entry of the cache.
  };

  uint64_t requested_end() const { return ranges_.empty() ? offset_ : ranges_.back().end; }

  uint64_t end_of_aligned(uint64_t at, uint64_t bytes) const {
    return std::min(at / bytes * bytes + bytes, size_);
  }

  // A reader that has had to wait prefetches further. Waiting for the first range tells nothing.
  void drop_front() {
    const bool first = std::exchange(in_first_range_, false);
    if (std::exchange(has_waited_, false) && !first)
      window_ = std::min(2 * window_, kLargestWindow);
    ranges_.pop_front();
    cached_.reset();
    may_shrink_others_ = true;
  }

  // Drops the last ranges, which are asked for again later, until the claim is at most `bytes`.
  void shrink_to(uint64_t bytes) {
    while (claim_.bytes() > bytes && !ranges_.empty()) {
      const Range last = std::move(ranges_.back());
      ranges_.pop_back();
      if (last.source.download) claim_.release(last.end - requested_end());
    }
    downloader_.wake();
  }

  // A stream that is being read is left alone, since it shrinks by itself.
  void shrink_to_fair_share() override {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (lock && claim_.bytes() > claim_.fair_share()) shrink_to(claim_.fair_share());
  }

  bool try_claim(uint64_t bytes) {
    if (claim_.try_add(bytes)) return true;
    if (!std::exchange(may_shrink_others_, false)) return false;
    downloader_.stream_memory().shrink_all_but(*this);
    return claim_.try_add(bytes);
  }

  // Asks for as many ranges as fit, and leaves at least one.
  void prefetch() {
    const uint64_t window = std::min(window_, allowance());
    const uint64_t range_bytes = std::clamp(std::bit_floor(window / 2), kQueueBlock, kEntryBytes);
    for (uint64_t at = requested_end(); at < size_; at = requested_end()) {
      uint64_t end = end_of_aligned(at, range_bytes);
      if (!ranges_.empty() && end - offset_ > window) return;
      if (cache_.enabled() && at % kEntryBytes == 0 && at != damaged_entry_ &&
          cache_.has(object_.cache_key(at))) {
        ranges_.push_back({end_of_aligned(at, kEntryBytes), {}});
        continue;
      }
      if (!try_claim(end - at)) {
        if (!ranges_.empty()) return;
        end = end_of_aligned(at, kQueueBlock);
        claim_.add(end - at);
      }
      ranges_.push_back({end, start(at, end)});
    }
  }

  // If the entry is damaged or gone, starts downloading from its offset, and returns false.
  bool open_cached() {
    if (!cached_) cached_ = cache_.open(object_.cache_key(offset_), ranges_.front().end - offset_);
    if (cached_) return true;
    damaged_entry_ = offset_;
    shrink_to(0);
    ranges_.clear();
    prefetch();
    return false;
  }

  size_t read_cached(MutableBytes out) {
    out = out.first(std::min(out.size(), ranges_.front().end - offset_));
    cached_->read(offset_ % kEntryBytes, out);
    offset_ += out.size();
    return out.size();
  }

  void take_block() {
    block_ = take(ranges_.front().source);
    if (block_.size == 0)
      throw Fault("the server's reply was shorter than it should be; try again later");
    rest_ = block_.bytes();
    const uint64_t at = std::exchange(offset_, offset_ + block_.size);
    if (!cache_.enabled()) return;
    if (at % kEntryBytes == 0) {
      new_entry_ = std::make_unique<DownloadCache::Writer>(cache_, object_.cache_key(at));
    }
    new_entry_->append(rest_);
    if (offset_ != end_of_aligned(at, kEntryBytes)) return;
    new_entry_->commit();
    new_entry_.reset();
  }

  const uint64_t size_;  // Where the stream ends.
  DownloadCache cache_;
  std::mutex mutex_;  // Guards claim_ and what follows, against shrink_to_fair_share().
  std::deque<Range> ranges_;
  uint64_t offset_;                 // Where rest_ ends, which is within the first of ranges_.
  uint64_t window_ = kFirstWindow;  // How far past offset_ to ask, if the allowance lets.
  bool in_first_range_ = true;
  bool may_shrink_others_ = true;  // Reset after each range is read.
  std::unique_ptr<File> cached_;
  uint64_t damaged_entry_ = kUnknownSize;
  std::unique_ptr<DownloadCache::Writer> new_entry_;
};

}  // namespace

std::unique_ptr<ByteStream> remote_stream(const RemoteObject& object, Poll poll,
                                          ReadAhead read_ahead, uint64_t begin, uint64_t end) {
  if (object.version().ranges) {
    return std::make_unique<RangeStream>(object, std::move(poll), std::move(read_ahead), begin,
                                         end);
  }
  return std::make_unique<WholeStream>(object, std::move(poll), std::move(read_ahead));
}

uint64_t take_remote_wait_ns() { return std::exchange(wait_ns, 0); }

}  // namespace fastread
