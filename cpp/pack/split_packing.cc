// pack(split=True): the documents lie end to end in the seed's order, and are cut anywhere.
#include <array>
#include <numeric>

#include "base/machine.h"
#include "order/draws.h"
#include "order/permutation.h"
#include "pack/packing.h"
#include "source/row_index.h"

namespace fastread {
namespace {

// The table says where each block of this many documents starts, and a lookup walks from there.
constexpr uint64_t kDocumentsInBlock = 8;
constexpr uint64_t kBlocksInTask = 16384;

Arrays block_starts(std::span<const uint32_t> lengths, const PackOptions& options,
                    const Permutation& order, const Poll& poll, std::atomic<uint64_t>& done) {
  std::vector<uint64_t> starts(ceil_div(lengths.size(), kDocumentsInBlock) + 1);
  constexpr uint64_t kEach = kBlocksInTask * kDocumentsInBlock;
  parallel_for(ceil_div(lengths.size(), kEach), usable_cpus(), poll, [&](size_t task, const Poll&) {
    // Two loops, so that the cache misses of the second overlap.
    std::vector<uint32_t> documents(std::min(kEach, lengths.size() - task * kEach));
    for (size_t i = 0; i < documents.size(); ++i)
      documents[i] = static_cast<uint32_t>(order(task * kEach + i));
    uint64_t* const sums = &starts[task * kBlocksInTask + 1];
    for (size_t i = 0; i < documents.size(); ++i)
      sums[i / kDocumentsInBlock] += options.tokens_of(lengths[documents[i]]);
    done += documents.size();
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  Arrays arrays;
  arrays.add(std::move(starts));
  return arrays;
}

class SplitPacking final : public Packing {
 public:
  SplitPacking(const Lengths& lengths, const PackOptions& options, const Poll& poll)
      : lengths_(lengths),
        options_(options),
        order_(lengths.all().size(), key_for(options.seed, 0, Draw::kPack)) {
    const uint64_t key =
        derive(derive(lengths.checksum(), options.has_separator ? 1 : 0), options.seed);
    const auto make = [lengths, options, order = order_](const Poll& task_poll, auto& done) {
      return block_starts(lengths.all(), options, order, task_poll, done);
    };
    table_ = CachedArrays(key, ".split").get({"Packing", lengths.all().size(), {}, make}, poll);
    tokens_ = checked_at(starts(), starts().size() - 1);
  }

  uint64_t rows() const override { return ceil_div(tokens_, options_.length); }

  void add_pieces(uint64_t row, std::vector<Piece>& out) const override {
    const uint64_t begin = row * options_.length;
    const uint64_t end = begin + std::min<uint64_t>(options_.length, tokens_ - begin);
    const std::span lengths = lengths_.all();
    size_t block = find_range(starts(), begin);
    for (uint64_t at = starts()[block]; at < end; ++block) {
      const uint64_t first = block * kDocumentsInBlock;
      if (first >= lengths.size() || at != checked_at(starts(), block))
        throw std::out_of_range("the cached starts do not match the lengths");
      // The whole block at once, so that the permutations and the cache misses overlap.
      std::array<uint32_t, kDocumentsInBlock> documents{};
      std::array<uint32_t, kDocumentsInBlock> tokens{};
      const size_t count = std::min(kDocumentsInBlock, lengths.size() - first);
      for (size_t i = 0; i < count; ++i) documents[i] = static_cast<uint32_t>(order_(first + i));
      for (size_t i = 0; i < count; ++i) tokens[i] = options_.tokens_of(lengths[documents[i]]);
      for (size_t i = 0; i < count; at += tokens[i++]) {
        const uint64_t from = std::max(at, begin);
        const uint64_t to = std::min(at + tokens[i], end);
        if (from >= to) continue;
        out.push_back(
            {documents[i], static_cast<uint32_t>(from - at), static_cast<uint32_t>(to - from)});
      }
    }
    if (table_.torn()) throw std::out_of_range("the cached starts have been cut");
  }

 private:
  // The first token of each block, and then the total.
  std::span<const uint64_t> starts() const { return table_.get<uint64_t>(0); }

  Lengths lengths_;
  PackOptions options_;
  Permutation order_;
  Arrays table_;
  uint64_t tokens_;
};

}  // namespace

std::unique_ptr<Packing> split_packing(const Lengths& lengths, const PackOptions& options,
                                       const Poll& poll) {
  return std::make_unique<SplitPacking>(lengths, options, poll);
}

}  // namespace fastread
