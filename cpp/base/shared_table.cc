#include "base/shared_table.h"

namespace fastread {
namespace {

constexpr size_t kBytesForEachBucket = 4 * kKiB;

}  // namespace

SharedTable::SharedTable(SharedMemory memory)
    : memory_(std::move(memory)), counters_(reinterpret_cast<Counters*>(memory_.bytes().data())) {
  const MutableBytes rest = memory_.bytes().subspan(sizeof(Counters));
  const size_t lines = ceil_div(rest.size() / kBytesForEachBucket * sizeof(uint64_t), kCacheLine);
  buckets_ = {reinterpret_cast<uint64_t*>(rest.data()), lines * kCacheLine / sizeof(uint64_t)};
  entries_ = rest.subspan(buckets_.size_bytes());
}

SharedTable::Head* SharedTable::reserve(uint64_t entry_bytes) {
  const uint64_t bytes = sizeof(Head) + ceil_div(entry_bytes, kCacheLine) * kCacheLine;
  for (uint64_t offset = used(); bytes <= entries_.size() - offset;) {
    if (std::atomic_ref(counters_->used).compare_exchange_weak(offset, offset + bytes))
      return reinterpret_cast<Head*>(&entries_[offset]);
  }
  return nullptr;
}

void SharedTable::link(Fingerprint file, Head& head) {
  head = {file, 0};
  const auto offset = static_cast<uint64_t>(reinterpret_cast<uint8_t*>(&head) - entries_.data());
  while (!std::atomic_ref(bucket(file)).compare_exchange_weak(head.next, offset + 1)) {
  }
}

}  // namespace fastread
