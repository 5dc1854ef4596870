// Source.take(fn): the rows that the user has listed for one epoch.
#include "order/order.h"
#include "plan/plan_values.h"

namespace fastread {
namespace {

// Every epoch has the same list, so Python makes a new order for each. With no list, the order only
// says how long an epoch is.
class ListedOrder final : public Order {
 public:
  explicit ListedOrder(const PlanNode& plan)
      : size_(plan.count("rows")), base_rows_(plan.count("base_rows")) {
    plan.expect_fields("rows base_rows dtype values shared");
    if (!plan.has("dtype")) return;
    const DType dtype = dtype_named(plan.text("dtype"));
    if (dtype != DType::kUint32 && dtype != DType::kUint64) throw_bad_plan("dtype");
    list_ = own_or_shared_values(plan, dtype);
    if (list_->bytes().size() / size_of(dtype) != size_) throw_bad_plan("values");
  }

  uint64_t size(uint64_t source_rows) const override {
    if (source_rows != base_rows_) throw_bad_plan("base_rows");
    return size_;
  }

  void rows(const Epoch& epoch, uint64_t first, std::span<uint64_t> out) const override {
    if (!list_) throw_bad_plan("values");
    places_->rows({size_, epoch.seed, epoch.number, epoch.shuffle}, first, out);
    const uint8_t* list = list_->bytes().data();
    const bool narrow = list_->dtype() == DType::kUint32;
    for (uint64_t& row : out) {
      row = narrow ? load<uint32_t>(list + 4 * row) : load<uint64_t>(list + 8 * row);
      if (row >= base_rows_) throw_bad_plan("values");
    }
  }

 private:
  uint64_t size_;
  uint64_t base_rows_;
  std::shared_ptr<const PlanValues> list_;
  std::unique_ptr<const Order> places_ = each_row_once();  // In the list.
};

const OrderKind kList("list", construct_order<ListedOrder>);

}  // namespace
}  // namespace fastread
