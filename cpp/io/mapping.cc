#include "io/mapping.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <fstream>
#include <utility>

#include "base/fork.h"

namespace fastread {

// An entry in the table of mappings. The signal handler reads the table and can take no lock, so
// `size` is set last and cleared first.
struct MappedRange {
  std::atomic<uint8_t*> begin{nullptr};
  std::atomic<size_t> size{0};
  std::atomic<bool> torn{false};
  MappedRange* next_free = nullptr;
};

namespace {

constexpr size_t kUsualMapLimit = 65530;
constexpr size_t kMostMappings = size_t{1} << 20;

// Three quarters of the system's limit on a process's mappings. The program needs the rest.
size_t most_mappings() {
  size_t limit = 0;
  if (!(std::ifstream("/proc/sys/vm/max_map_count") >> limit)) limit = kUsualMapLimit;
  return std::min(limit / 4 * 3, kMostMappings);
}

// The table grows a chunk at a time and never shrinks, so the handler can always read it.
constexpr size_t kChunkRanges = 1024;
using RangeChunk = std::array<MappedRange, kChunkRanges>;
std::array<std::atomic<RangeChunk*>, kMostMappings / kChunkRanges> range_chunks;
std::atomic<size_t> ranges_made{0};
// Guarded by global_mutex(), as is the growth of the table.
MappedRange* first_free_range = nullptr;
size_t ranges_in_use = 0;

MappedRange& range_at(size_t number) {
  return (*range_chunks[number / kChunkRanges].load())[number % kChunkRanges];
}

std::atomic<bool> some_torn{false};

struct sigaction earlier_action;
std::atomic<bool> passed_on{false};

// Replaces the mapping that holds `address` with zeros. False if no Mapping holds it.
bool replace_with_zeros(const void* address) {
  for (size_t number = 0; number < ranges_made.load(); ++number) {
    MappedRange& range = range_at(number);
    uint8_t* begin = range.begin.load();
    const size_t size = range.size.load();
    if (reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(begin) >= size ||
        begin != range.begin.load()) {
      continue;
    }
    // The mark is set before the zeros appear, so a thread that reads zeros also sees the mark.
    range.torn.store(true);
    some_torn.store(true);
    return mmap(begin, size, PROT_READ, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) !=
           MAP_FAILED;
  }
  return false;
}

std::atomic<bool> borrowing_enabled{false};
thread_local int borrowed_reads = 0;
thread_local uintptr_t last_lost_page = 0;
const auto kPageBytes = static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
// The first page of each of the latest losses.
std::array<std::atomic<uintptr_t>, 1024> lost_pages;
std::atomic<size_t> losses_begun{0};
// Rises only once the page is in lost_pages, so a caller who looked too early will look again.
std::atomic<size_t> losses_noted{0};

// Replaces one page with zeros. False unless this thread has a BorrowedReads.
bool replace_borrowed_page(void* address) {
  if (borrowed_reads == 0) return false;
  auto* const start =
      static_cast<uint8_t*>(address) - reinterpret_cast<uintptr_t>(address) % kPageBytes;
  const auto page = reinterpret_cast<uintptr_t>(start);
  // The loss is noted before the zeros appear, so a thread that reads zeros also sees the note.
  if (std::exchange(last_lost_page, page) + kPageBytes != page) {
    lost_pages[losses_begun.fetch_add(1) % lost_pages.size()].store(page);
    losses_noted.fetch_add(1);
  }
  return mmap(start, kPageBytes, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS,
              -1, 0) != MAP_FAILED;
}

void on_bus_error(int number, siginfo_t* info, void* /*context*/) {
  const int saved_errno = errno;
  const bool is_fault = info->si_code > 0;
  if (!is_fault || !(replace_with_zeros(info->si_addr) || replace_borrowed_page(info->si_addr))) {
    // The earlier handler may hand the signal back to ours, which then takes the default action.
    if (passed_on.exchange(true)) {
      std::signal(number, SIG_DFL);
    } else {
      sigaction(number, &earlier_action, nullptr);
    }
    if (!is_fault) raise(number);  // A real fault recurs by itself when the handler returns.
  }
  errno = saved_errno;
}

// Loads a mark that the handler sets, after this thread's earlier reads of mapped bytes. Without
// the fence an Arm CPU may load the mark first, and so read zeros and yet miss the mark.
template <typename T>
T load_after_reads(const std::atomic<T>& mark) {
#ifndef __SANITIZE_THREAD__  // GCC's ThreadSanitizer refuses fences.
  std::atomic_thread_fence(std::memory_order_acquire);
#endif
  return mark.load();
}

// Null if too many files are mapped.
MappedRange* claim_range() {
  const std::scoped_lock lock(global_mutex());
  static const size_t most = most_mappings();
  if (ranges_in_use == most) return nullptr;
  if (first_free_range == nullptr) {
    const size_t made = ranges_made.load();
    if (made % kChunkRanges == 0) range_chunks[made / kChunkRanges].store(new RangeChunk());
    first_free_range = &range_at(made);
    ranges_made.store(made + 1);
  }
  ++ranges_in_use;
  return std::exchange(first_free_range, first_free_range->next_free);
}

void release_range(MappedRange* range) {
  const std::scoped_lock lock(global_mutex());
  range->next_free = std::exchange(first_free_range, range);
  --ranges_in_use;
}

}  // namespace

Mapping::Mapping(const File& file) : range_(claim_range()) {
  if (range_ == nullptr) return;
  const size_t size = file.stamp().size;
  void* address = mmap(nullptr, size, PROT_READ, MAP_SHARED, file.descriptor(), 0);
  if (address == MAP_FAILED) {
    release_range(std::exchange(range_, nullptr));
    return;
  }
  range_->begin.store(static_cast<uint8_t*>(address));
  range_->torn.store(false);
  range_->size.store(size);
  bytes_ = {static_cast<const uint8_t*>(address), size};
  install_sigbus_handler();
}

Mapping::~Mapping() {
  if (range_ == nullptr) return;
  range_->size.store(0);
  munmap(range_->begin.exchange(nullptr), bytes_.size());
  release_range(range_);
}

bool Mapping::torn() const { return range_ != nullptr && load_after_reads(range_->torn); }

bool Mapping::any_torn() { return load_after_reads(some_torn); }

void Mapping::install_sigbus_handler() {
  const std::scoped_lock lock(global_mutex());
  if (ranges_in_use == 0 && !borrowing_enabled) return;
  struct sigaction action{};
  sigaction(SIGBUS, nullptr, &action);
  if (action.sa_sigaction == on_bus_error) return;
  earlier_action = action;
  passed_on.store(false);
  action = {};
  action.sa_sigaction = on_bus_error;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGBUS, &action, nullptr);
}

BorrowedReads::BorrowedReads() {
  ++borrowed_reads;
  last_lost_page = 0;
}

BorrowedReads::~BorrowedReads() { --borrowed_reads; }

void BorrowedReads::enable() {
  borrowing_enabled = true;
  Mapping::install_sigbus_handler();
}

size_t BorrowedReads::losses() { return load_after_reads(losses_noted); }

bool BorrowedReads::lost_since(size_t first, Bytes memory) {
  const size_t end = losses_begun.load();
  if (end - first > lost_pages.size()) return true;
  const auto begin = reinterpret_cast<uintptr_t>(memory.data());
  for (size_t loss = first; loss < end; ++loss) {
    const uintptr_t page = lost_pages[loss % lost_pages.size()].load();
    if (page + kPageBytes > begin && page < begin + memory.size()) return true;
  }
  return false;
}

}  // namespace fastread
