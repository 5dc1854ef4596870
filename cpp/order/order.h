// The Order seam: which row of a source stands at each position of an epoch.
#pragma once

#include <memory>
#include <span>

#include "base/registry.h"
#include "plan/plan.h"

namespace fastread {

class Mixture;

// All that an epoch's order may depend on.
struct Epoch {
  uint64_t source_rows = 0;
  uint64_t seed = 0;
  uint64_t number = 0;
  bool shuffle = false;

  bool operator==(const Epoch&) const = default;
};

// A pure function of the epoch and the position, which is what makes sharding and resuming exact.
// A Reader owns it. Many workers call it at once, so it is immutable or guards what it keeps.
class Order {
 public:
  virtual ~Order() = default;

  // The number of positions in each epoch. Throws std::invalid_argument if the order was made for
  // another number of rows.
  virtual uint64_t size(uint64_t source_rows) const = 0;
  // Gives the rows at positions [first, first + out.size()).
  virtual void rows(const Epoch& epoch, uint64_t first, std::span<uint64_t> out) const = 0;
  // For a mix, whose sources a loader can also stream. Null for any other order.
  virtual const Mixture* mixture() const { return nullptr; }
};

// Each row once: in the source's order, or with `shuffle` in a new permutation each epoch.
std::unique_ptr<const Order> each_row_once();
// The order that a plan's `order` node describes.
std::unique_ptr<const Order> make_order(const PlanNode& plan);

template <typename Class>
std::unique_ptr<const Order> construct_order(const PlanNode& plan) {
  return std::make_unique<Class>(plan);
}

// Registers an order under the `kind` that its node gives.
using OrderKind = Registration<std::unique_ptr<const Order> (*)(const PlanNode&)>;

}  // namespace fastread
