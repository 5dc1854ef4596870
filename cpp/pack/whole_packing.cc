// pack(split=False): documents stay whole, in best-fit packs. One that is longer than a pack first
// fills packs of its own. Its *tail* is what is left: from one token up to a whole pack. The tail
// of any other document is all of it.
#include <numeric>

#include <algorithm>
#include <utility>

#include "order/draws.h"
#include "order/permutation.h"
#include "pack/best_fit.h"
#include "pack/packing.h"
#include "source/row_index.h"

namespace fastread {
namespace {

// The arrays of the cached table, which does not depend on the seed.
constexpr size_t kHistogram = 0;     // A SizeCount for each size of tail.
constexpr size_t kByTail = 1;        // The documents that have tokens, sorted by tail.
constexpr size_t kCutDocuments = 2;  // Those that are longer than a pack.
constexpr size_t kCutStarts = 3;     // The first row that each of those fills, and then the total.

constexpr size_t kDocumentsBetweenPolls = 1 << 16;

uint32_t tail_of(uint32_t tokens, uint32_t length) {
  return tokens <= length ? tokens : (tokens - 1) % length + 1;
}

// A counting sort.
Arrays sort_by_tail(std::span<const uint32_t> lengths, const PackOptions& options, const Poll& poll,
                    std::atomic<uint64_t>& done) {
  const auto for_each_document = [&](const auto& visit) {
    for (size_t document = 0; document < lengths.size(); ++document) {
      if (const uint32_t tokens = options.tokens_of(lengths[document]))
        visit(static_cast<uint32_t>(document), tokens, tail_of(tokens, options.length));
      if (document % kDocumentsBetweenPolls != 0) continue;
      done += kDocumentsBetweenPolls / 2;
      poll();
    }
  };
  std::vector<uint32_t> next;  // For each size, its count at first, and then its next free place.
  std::vector<uint32_t> cut;
  std::vector<uint64_t> cut_starts{0};
  for_each_document([&](uint32_t document, uint32_t tokens, uint32_t tail) {
    if (tail >= next.size()) next.resize(tail + 1);
    ++next[tail];
    if (tail == tokens) return;
    cut.push_back(document);
    cut_starts.push_back(cut_starts.back() + (tokens - tail) / options.length);
  });
  std::vector<SizeCount> histogram;
  uint32_t total = 0;
  for (size_t size = 0; size < next.size(); ++size) {
    if (next[size] != 0) histogram.push_back({size, next[size]});
    total += std::exchange(next[size], total);
  }
  std::vector<uint32_t> by_tail(total);
  for_each_document([&](uint32_t document, uint32_t /*tokens*/, uint32_t tail) {
    by_tail.at(next.at(tail)++) = document;
  });

  Arrays arrays;
  arrays.add(std::move(histogram));
  arrays.add(std::move(by_tail));
  arrays.add(std::move(cut));
  arrays.add(std::move(cut_starts));
  return arrays;
}

class WholePacking final : public Packing {
 public:
  WholePacking(const Lengths& lengths, const PackOptions& options, const Poll& poll)
      : lengths_(lengths), options_(options), key_(key_for(options.seed, 0, Draw::kPack)) {
    const uint64_t key =
        derive(derive(lengths.checksum(), options.has_separator ? 3 : 2), options.length);
    const auto make = [lengths, options](const Poll& task_poll, auto& done) {
      return sort_by_tail(lengths.all(), options, task_poll, done);
    };
    table_ = CachedArrays(key, ".whole").get({"Packing", lengths.all().size(), {}, make}, poll);
    cut_rows_ = checked_at(cut_starts(), cut_starts().size() - 1);

    std::ranges::copy(table_.get<SizeCount>(kHistogram), std::back_inserter(histogram_));
    for (const auto [size, count] : histogram_) {
      if (size == 0 || size > options.length) throw std::out_of_range("a cached size is damaged");
      size_starts_.push_back(size_starts_.back() + count);
    }
    groups_ = best_fit(histogram_, options.length, poll);
    for (const PackGroup& group : groups_)
      group_starts_.push_back(group_starts_.back() + group.packs);
  }

  uint64_t rows() const override { return cut_rows_ + group_starts_.back(); }

  void add_pieces(uint64_t row, std::vector<Piece>& out) const override {
    row < cut_rows_ ? add_cut(row, out) : add_tails(row - cut_rows_, out);
    if (table_.torn()) throw std::out_of_range("the cached table has been cut");
  }

 private:
  std::span<const uint64_t> cut_starts() const { return table_.get<uint64_t>(kCutStarts); }
  uint32_t tokens_of(uint32_t document) const {
    return options_.tokens_of(checked_at(lengths_.all(), document));
  }

  void add_cut(uint64_t row, std::vector<Piece>& out) const {
    const size_t cut = find_range(cut_starts(), row);
    const uint32_t document = checked_at(table_.get<uint32_t>(kCutDocuments), cut);
    const uint64_t first = (row - cut_starts()[cut]) * options_.length;
    if (first >= tokens_of(document)) throw std::out_of_range("a cached cut is damaged");
    out.push_back({document, static_cast<uint32_t>(first), options_.length});
  }

  void add_tails(uint64_t row, std::vector<Piece>& out) const {
    // Without this shuffle, the rows would be sorted by the lengths of their documents.
    const uint64_t pack = Permutation(group_starts_.back(), derive(key_, 0))(row);
    const size_t group = find_range(group_starts_, pack);
    for (const PackGroup::Run& run : groups_[group].runs) {
      const auto [size, count] = histogram_[run.entry];
      const Permutation order(count, derive(key_, size));
      const uint64_t first = run.first + (pack - group_starts_[group]) * run.each;
      for (uint64_t item = first; item < first + run.each; ++item) {
        const uint32_t document = checked_at(
            table_.get<uint32_t>(kByTail), size_starts_[run.entry] + (count > 1 ? order(item) : 0));
        const uint32_t tokens = tokens_of(document);
        const uint32_t tail = tail_of(tokens, options_.length);
        if (tail != size) throw std::out_of_range("the cached table does not match the lengths");
        out.push_back({document, tokens - tail, tail});
      }
    }
  }

  Lengths lengths_;
  PackOptions options_;
  uint64_t key_;
  Arrays table_;
  uint64_t cut_rows_;
  std::vector<SizeCount> histogram_;
  std::vector<uint64_t> size_starts_{0};  // Where each size's documents start in kByTail.
  std::vector<PackGroup> groups_;
  std::vector<uint64_t> group_starts_{0};  // Each group's first pack, and then the total.
};

}  // namespace

std::unique_ptr<Packing> whole_packing(const Lengths& lengths, const PackOptions& options,
                                       const Poll& poll) {
  return std::make_unique<WholePacking>(lengths, options, poll);
}

}  // namespace fastread
