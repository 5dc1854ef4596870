// Which source of a mix gives the row at each position. Users rely on this arithmetic, which
// docs/formats.md fixes, so it never changes.
#pragma once

#include <functional>
#include <vector>

#include "order/order.h"

namespace fastread {

// Deals an endless run of positions to parts, which are runs of a source's rows. A binary tree does
// it: each fork sends an even share of the positions that reach it to its left. A mix within a mix
// is a subtree.
//
// A value. Many threads may call its const methods at once.
class Mixture {
 public:
  // Positions count on through all epochs, so they outgrow 64 bits.
  using Count = __uint128_t;

  struct Part {
    uint64_t first_row = 0;
    uint64_t rows = 0;
    std::shared_ptr<const Order> order;  // Null if each pass has each row once.
  };

  // One part, of this many rows.
  explicit Mixture(uint64_t rows);
  // From an `order` node of kind `mix`.
  explicit Mixture(const PlanNode& plan);

  std::span<const Part> parts() const { return parts_; }
  uint64_t source_rows() const { return source_rows_; }

  // Returns a mixture whose parts also end at each of `ends`, which rise, unless they have an order
  // of their own. The pieces of a part come one after another if `in_turn`, and otherwise are mixed
  // by their lengths.
  Mixture cut_at(std::span<const uint64_t> ends, bool in_turn) const;

  // How many of the positions before this one go to the part.
  Count count_before(size_t part, Count position) const;

  // Is given a part, its count_before() the first position, and the places that go to it.
  using Visit = std::function<void(size_t, Count, std::span<const size_t>)>;
  // Visits each part that gets any of `count` positions from `first` on. A place is a position less
  // `first`, and a part's places rise.
  void deal(Count first, size_t count, const Visit& visit) const;

  // The seed that a part has in place of the loader's. Its passes stand for epochs.
  static uint64_t seed_of(size_t part, uint64_t seed);
  // Gives the rows of a part that follow its first `count`, as rows of the whole source.
  void rows_of(size_t part, uint64_t seed, bool shuffle, Count count,
               std::span<uint64_t> out) const;

 private:
  static constexpr size_t kNone = SIZE_MAX;

  // A fork, or else the leaf of a part.
  struct Node {
    size_t part = kNone;
    size_t parent = kNone;
    size_t left = kNone;
    size_t right = kNone;
    uint64_t left_weight = 0;
    uint64_t weight = 0;
    bool in_turn = false;  // The left takes its whole weight of positions, and then the right.

    Count left_before(Count position) const;
  };
  struct Subtree {
    uint64_t weight;
    size_t node;
    auto operator<=>(const Subtree&) const = default;
  };

  Mixture() = default;
  // Each of these adds nodes, and returns the top one.
  size_t add_mix(const PlanNode& plan, size_t depth);
  size_t add_part(Part part);
  Subtree add_fork(Subtree left, Subtree right, bool in_turn);
  size_t add_mixed(std::span<const Subtree> members);
  size_t add_in_turn(std::vector<Subtree> members);

  Count count_at(size_t node, Count position) const;
  void deal_from(size_t node, Count first, std::span<size_t> places, std::span<size_t> spare,
                 const Visit& visit) const;

  std::vector<Part> parts_;
  std::vector<size_t> leaves_;  // The node of each part.
  std::vector<Node> nodes_;     // A fork comes after all that is under it.
  size_t root_ = 0;
  uint64_t source_rows_ = 0;
};

}  // namespace fastread
