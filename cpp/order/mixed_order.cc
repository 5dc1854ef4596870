// fastread.mix: the sources of a concat, in fixed shares.
#include "order/mixture.h"

namespace fastread {
namespace {

class MixedOrder final : public Order {
 public:
  explicit MixedOrder(const PlanNode& plan) : size_(plan.count("rows", 1)), mixture_(plan) {}

  uint64_t size(uint64_t source_rows) const override {
    if (source_rows != mixture_.source_rows()) throw_bad_plan("base_rows");
    return size_;
  }

  void rows(const Epoch& epoch, uint64_t first, std::span<uint64_t> out) const override {
    std::vector<uint64_t> own(out.size());
    const auto fill = [&](size_t part, Mixture::Count count, std::span<const size_t> places) {
      mixture_.rows_of(part, epoch.seed, epoch.shuffle, count, std::span(own).first(places.size()));
      for (size_t i = 0; i < places.size(); ++i) out[places[i]] = own[i];
    };
    mixture_.deal(Mixture::Count{epoch.number} * size_ + first, out.size(), std::cref(fill));
  }

  const Mixture* mixture() const override { return &mixture_; }

 private:
  uint64_t size_;
  Mixture mixture_;
};

const OrderKind kMix("mix", construct_order<MixedOrder>);

}  // namespace
}  // namespace fastread
