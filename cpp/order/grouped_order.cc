// Loader(group_by=): another order, with rows of like values brought together. docs/formats.md
// fixes the arithmetic.
#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "base/error.h"
#include "base/fork.h"
#include "order/draws.h"
#include "order/order.h"
#include "order/permutation.h"
#include "plan/plan_values.h"

namespace fastread {
namespace {

constexpr uint64_t kMostGroupRows = uint64_t{1} << 24;
// The runs that are kept cover this many positions, which is more than a pipeline has in flight.
constexpr uint64_t kKeptPositions = uint64_t{1} << 19;
constexpr uint64_t kLeastKeptRuns = 2;
constexpr uint64_t kMostKeptRuns = 64;

struct KeyedRow {
  uint64_t key;
  uint64_t row;
};

// An integer that orders as the value does.
template <typename Number>
uint64_t sort_key(Number value) {
  constexpr uint64_t kSign = uint64_t{1} << 63;
  if constexpr (std::is_floating_point_v<Number>) {
    const auto bits = std::bit_cast<uint64_t>(value + 0.0);  // The sum turns -0.0 into 0.0.
    return (bits & kSign) != 0 ? ~bits : bits | kSign;
  } else if constexpr (std::is_signed_v<Number>) {
    return static_cast<uint64_t>(int64_t{value}) ^ kSign;
  } else {
    return value;
  }
}

// A stable radix sort, which passes over the bytes that all keys share. Each rank sorts every run
// that it has a row of, so with many ranks this is much of the work.
void sort_by_key(std::vector<KeyedRow>& rows) {
  uint64_t differing = 0;
  for (const KeyedRow& each : rows) differing |= each.key ^ rows[0].key;
  std::vector<KeyedRow> sorted(rows.size());
  for (int shift = 0; shift < 64; shift += 8) {
    if ((differing >> shift & 255) == 0) continue;
    std::array<uint32_t, 256> places{};
    for (const KeyedRow& each : rows) ++places[each.key >> shift & 255];
    std::exclusive_scan(places.begin(), places.end(), places.begin(), uint32_t{0});
    for (const KeyedRow& each : rows) sorted[places[each.key >> shift & 255]++] = each;
    rows.swap(sorted);
  }
}

template <typename Number>
void sort_by_value(const uint8_t* values, std::span<uint64_t> rows) {
  std::vector<KeyedRow> keyed(rows.size());
  for (size_t i = 0; i < rows.size(); ++i)
    keyed[i] = {sort_key(load<Number>(values + rows[i] * sizeof(Number))), rows[i]};
  sort_by_key(keyed);
  for (size_t i = 0; i < rows.size(); ++i) rows[i] = keyed[i].row;
}

// Copies a sorted block so that any of its rows may come at any place, and so go to any rank. Its
// halves, their halves and so on stay whole, so a batch that is such a part stays as alike as the
// sort made it.
void copy_turned(std::span<const uint64_t> block, uint64_t key, uint64_t* out) {
  const size_t parts = size_t{1} << std::countr_zero(block.size());
  const size_t length = block.size() / parts;
  const size_t swaps = below(derive(key, 0), parts);
  const size_t shift = below(derive(key, 1), length);
  for (size_t part = 0; part < parts; ++part) {
    const uint64_t* from = &block[(part ^ swaps) * length];
    for (size_t i = shift; i < length + shift; ++i) *out++ = from[i < length ? i : i - length];
  }
}

class GroupedOrder final : public Order {
 public:
  explicit GroupedOrder(const PlanNode& plan)
      : order_(plan.has("order") ? order_beneath(plan.node("order")) : each_row_once()),
        run_rows_(plan.count("run", 1)),
        block_rows_(plan.count("block", 1)),
        dtype_(dtype_named(plan.text("dtype"))),
        values_(own_or_shared_values(plan, dtype_)) {
    plan.expect_fields("order run block dtype values shared");
    if (run_rows_ > kMostGroupRows) throw_bad_plan("run");
    if (!is_integer(dtype_) && dtype_ != DType::kFloat32 && dtype_ != DType::kFloat64)
      throw_bad_plan("dtype");
  }

  uint64_t size(uint64_t source_rows) const override {
    if (source_rows != values_->bytes().size() / size_of(dtype_)) throw_bad_plan("values");
    return order_->size(source_rows);
  }

  void rows(const Epoch& epoch, uint64_t first, std::span<uint64_t> out) const override {
    while (!out.empty()) {
      const std::shared_ptr<Run> run = kept_run(epoch, first / run_rows_);
      {
        // Workers that need a run while one of them sorts it wait, rather than sort it too.
        const std::scoped_lock lock(run->mutex);
        if (run->rows.empty()) run->rows = grouped(epoch, run->number);
      }
      const std::span rest = std::span(run->rows).subspan(first % run_rows_);
      const size_t count = std::min(out.size(), rest.size());
      std::ranges::copy(rest.first(count), out.begin());
      first += count;
      out = out.subspan(count);
    }
  }

 private:
  struct Run {
    Run(const Epoch& of_epoch, uint64_t run_number) : epoch(of_epoch), number(run_number) {}

    const Epoch epoch;
    const uint64_t number;
    const ProcessMark maker;  // A fork may have copied `mutex` while it was held.
    std::mutex mutex;
    std::vector<uint64_t> rows;  // Written once, under `mutex`.
  };

  static std::unique_ptr<const Order> order_beneath(const PlanNode& plan) {
    if (plan.text("kind") == "group") throw_bad_plan("order");
    return make_order(plan);
  }

  // Finds or adds the run, which may still be empty, and marks it as the latest to be used.
  std::shared_ptr<Run> kept_run(const Epoch& epoch, uint64_t number) const {
    const std::scoped_lock lock(global_mutex());
    auto found = std::ranges::find_if(kept_, [&](const std::shared_ptr<Run>& run) {
      return run->number == number && run->epoch == epoch && !run->maker.inherited();
    });
    if (found == kept_.end()) {
      auto run = std::make_shared<Run>(epoch, number);
      if (kept_.size() == std::clamp(kKeptPositions / run_rows_, kLeastKeptRuns, kMostKeptRuns))
        kept_.pop_back();
      found = kept_.insert(kept_.end(), std::move(run));
    }
    std::rotate(kept_.begin(), found, found + 1);
    return kept_.front();
  }

  std::vector<uint64_t> grouped(const Epoch& epoch, uint64_t number) const {
    const uint64_t first = number * run_rows_;
    std::vector<uint64_t> sorted(std::min(run_rows_, size(epoch.source_rows) - first));
    order_->rows(epoch, first, sorted);
    sort(sorted);

    const uint64_t key =
        derive(key_for(epoch.seed, epoch.shuffle ? epoch.number : 0, Draw::kGroup), number);
    const size_t blocks = sorted.size() / block_rows_;
    const size_t tail = sorted.size() % block_rows_;
    // A short block comes last, so that the others stay in line with the batches. It is cut from a
    // random place, or an epoch would always end with its largest values.
    const size_t blocks_below_tail = below(derive(key, 0), blocks + 1);
    const Permutation shuffled(blocks, derive(key, 1));
    std::vector<uint64_t> rows(sorted.size());
    for (size_t place = 0; place < blocks + (tail != 0 ? 1 : 0); ++place) {
      const size_t block = place < blocks ? shuffled(place) : blocks_below_tail;
      const size_t start =
          block * block_rows_ + (place < blocks && block >= blocks_below_tail ? tail : 0);
      copy_turned(std::span(sorted).subspan(start, place < blocks ? block_rows_ : tail),
                  derive(key, 2 + place), &rows[place * block_rows_]);
    }
    return rows;
  }

  void sort(std::span<uint64_t> rows) const {
    const uint8_t* values = values_->bytes().data();
    if (dtype_ == DType::kFloat32) return sort_by_value<float>(values, rows);
    if (dtype_ == DType::kFloat64) return sort_by_value<double>(values, rows);
    with_integer(dtype_, [&](auto type) { sort_by_value<decltype(type)>(values, rows); });
  }

  std::unique_ptr<const Order> order_;
  uint64_t run_rows_;
  uint64_t block_rows_;
  DType dtype_;
  std::shared_ptr<const PlanValues> values_;
  // The latest to be used comes first. Guarded by global_mutex(), so that a fork cannot strand it.
  mutable std::vector<std::shared_ptr<Run>> kept_;
};

const OrderKind kGroup("group", construct_order<GroupedOrder>);

}  // namespace
}  // namespace fastread
