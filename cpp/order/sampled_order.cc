// Source.sample: rows drawn with replacement, by weight. docs/formats.md fixes the arithmetic.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "order/draws.h"
#include "order/order.h"

namespace fastread {
namespace {

class SampledOrder final : public Order {
 public:
  explicit SampledOrder(const PlanNode& plan)
      : size_(plan.count("rows")), totals_(plan.packed<double>("weights")) {
    plan.expect_fields("rows weights");
    if (!std::ranges::all_of(totals_, [](double weight) { return weight >= 0; }))
      throw_bad_plan("weights");
    std::partial_sum(totals_.begin(), totals_.end(), totals_.begin());
    // With a normal total, every target in rows() is below the total.
    if (totals_.empty() || !std::isnormal(totals_.back())) throw_bad_plan("weights");
  }

  uint64_t size(uint64_t source_rows) const override {
    if (source_rows != totals_.size()) throw_bad_plan("weights");
    return size_;
  }

  void rows(const Epoch& epoch, uint64_t first, std::span<uint64_t> out) const override {
    const uint64_t key = key_for(epoch.seed, epoch.number, Draw::kSample);
    std::array<double, kSearchesAtOnce> targets{};
    for (size_t done = 0; done < out.size(); done += targets.size()) {
      const size_t count = std::min(targets.size(), out.size() - done);
      for (size_t i = 0; i < count; ++i) {
        const double fraction = unit_draw(key, first + done + i);
        targets[i] = fraction * totals_.back();
      }
      find_rows(targets, out.subspan(done, count));
    }
  }

 private:
  static constexpr size_t kSearchesAtOnce = 64;

  // For each target, finds the first row whose running total is above it. The binary searches
  // advance in step and have no branch, so their cache misses overlap.
  void find_rows(std::span<const double> targets, std::span<uint64_t> rows) const {
    std::ranges::fill(rows, 0);
    for (size_t left = totals_.size(); left > 1; left -= left / 2) {
      const size_t half = left / 2;
      for (size_t i = 0; i < rows.size(); ++i)
        rows[i] += half * static_cast<size_t>(totals_[rows[i] + half - 1] <= targets[i]);
    }
  }

  uint64_t size_;
  std::vector<double> totals_;  // Of each row's weight and all before it.
};

const OrderKind kSample("sample", construct_order<SampledOrder>);

}  // namespace
}  // namespace fastread
