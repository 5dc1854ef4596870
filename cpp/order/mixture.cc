#include "order/mixture.h"

#include <algorithm>
#include <numeric>
#include <queue>

#include "order/draws.h"

namespace fastread {
namespace {

constexpr size_t kMostMixNesting = 16;
constexpr uint64_t kMostMixTotal = uint64_t{1} << 62;  // Of weights, and of rows.

}  // namespace

Mixture::Mixture(uint64_t rows) : source_rows_(rows) { add_part({0, rows, nullptr}); }

Mixture::Mixture(const PlanNode& plan) { root_ = add_mix(plan, 1); }

// NOLINTNEXTLINE(misc-no-recursion): kMostMixNesting bounds it.
size_t Mixture::add_mix(const PlanNode& plan, size_t depth) {
  plan.expect_fields("rows members");
  if (depth > kMostMixNesting) throw_bad_plan("members");
  std::vector<Subtree> members;
  uint64_t total = 0;
  for (const PlanNode& member : plan.nodes("members")) {
    member.expect_fields("weight base_rows order");
    const uint64_t weight = member.count("weight");
    const uint64_t rows = member.count("base_rows");
    const uint64_t first_row = source_rows_;
    total += weight;
    if (total > kMostMixTotal || (weight != 0 && rows == 0)) throw_bad_plan("weight");
    if (first_row + rows > kMostMixTotal) throw_bad_plan("base_rows");

    size_t node = 0;
    if (member.has("order") && member.node("order").text("kind") == "mix") {
      node = add_mix(member.node("order"), depth + 1);
      if (source_rows_ != first_row + rows) throw_bad_plan("base_rows");
    } else {
      Part part{first_row, rows, member.has("order") ? make_order(member.node("order")) : nullptr};
      if (part.order && part.order->size(rows) == 0) throw_bad_plan("rows");
      node = add_part(std::move(part));
      source_rows_ += rows;
    }
    if (weight != 0) members.push_back({weight, node});
  }
  if (members.empty()) throw_bad_plan("weight");
  return add_mixed(members);
}

size_t Mixture::add_part(Part part) {
  leaves_.push_back(nodes_.size());
  nodes_.push_back({.part = parts_.size()});
  parts_.push_back(std::move(part));
  return leaves_.back();
}

Mixture::Subtree Mixture::add_fork(Subtree left, Subtree right, bool in_turn) {
  const Subtree fork{left.weight + right.weight, nodes_.size()};
  nodes_[left.node].parent = nodes_[right.node].parent = fork.node;
  nodes_.push_back({kNone, kNone, left.node, right.node, left.weight, fork.weight, in_turn});
  return fork;
}

// Huffman's tree. The weights above a leaf grow at least as the Fibonacci numbers do, so the
// rounding of all its forks together stays bounded, however many there are.
size_t Mixture::add_mixed(std::span<const Subtree> members) {
  std::priority_queue lightest(members.begin(), members.end(), std::greater<>());
  while (lightest.size() > 1) {
    const Subtree left = lightest.top();
    lightest.pop();
    const Subtree right = lightest.top();
    lightest.pop();
    lightest.push(add_fork(left, right, /*in_turn=*/false));
  }
  return lightest.top().node;
}

size_t Mixture::add_in_turn(std::vector<Subtree> members) {
  while (members.size() > 1) {
    std::vector<Subtree> pairs;
    for (size_t i = 0; i + 1 < members.size(); i += 2)
      pairs.push_back(add_fork(members[i], members[i + 1], /*in_turn=*/true));
    if (members.size() % 2 != 0) pairs.push_back(members.back());
    members = std::move(pairs);
  }
  return members[0].node;
}

Mixture Mixture::cut_at(std::span<const uint64_t> ends, bool in_turn) const {
  Mixture cut;
  std::vector<size_t> renumbered;
  for (const Node& node : nodes_) {
    if (node.part == kNone) {
      const Subtree left{node.left_weight, renumbered[node.left]};
      const Subtree right{node.weight - node.left_weight, renumbered[node.right]};
      renumbered.push_back(cut.add_fork(left, right, node.in_turn).node);
    } else if (const Part& part = parts_[node.part]; part.order || part.rows == 0) {
      renumbered.push_back(cut.add_part(part));
    } else {
      std::vector<Subtree> pieces;
      for (uint64_t first = part.first_row, end = first + part.rows; first < end;) {
        const auto next = std::ranges::upper_bound(ends, first);
        const uint64_t rows = (next == ends.end() ? end : std::min(*next, end)) - first;
        pieces.push_back({rows, cut.add_part({first, rows, nullptr})});
        first += rows;
      }
      renumbered.push_back(in_turn ? cut.add_in_turn(std::move(pieces)) : cut.add_mixed(pieces));
    }
  }
  cut.root_ = renumbered[root_];
  cut.source_rows_ = source_rows_;
  return cut;
}

Mixture::Count Mixture::Node::left_before(Count position) const {
  const Count rest = position % weight;
  return position / weight * left_weight + (in_turn ? std::min<Count>(rest, left_weight)
                                                    : (rest * left_weight + weight / 2) / weight);
}

// NOLINTNEXTLINE(misc-no-recursion): a mix adds at most 90 levels to the tree.
Mixture::Count Mixture::count_at(size_t node, Count position) const {
  if (node == root_) return position;
  const size_t parent = nodes_[node].parent;
  if (parent == kNone) return 0;  // Its weight is 0.
  const Count both = count_at(parent, position);
  const Count left = nodes_[parent].left_before(both);
  return nodes_[parent].left == node ? left : both - left;
}

Mixture::Count Mixture::count_before(size_t part, Count position) const {
  return count_at(leaves_[part], position);
}

void Mixture::deal(Count first, size_t count, const Visit& visit) const {
  std::vector<size_t> memory(2 * count);
  const std::span places = std::span(memory).first(count);
  std::iota(places.begin(), places.end(), 0);
  deal_from(root_, first, places, std::span(memory).last(count), visit);
}

// NOLINTNEXTLINE(misc-no-recursion): a mix adds at most 90 levels to the tree.
void Mixture::deal_from(size_t node, Count first, std::span<size_t> places, std::span<size_t> spare,
                        const Visit& visit) const {
  if (places.empty()) return;
  const Node& fork = nodes_[node];
  if (fork.part != kNone) return visit(fork.part, first, places);

  // Stepping the remainder of left_before()'s division spares a division for each place.
  const Count rest = first % fork.weight;
  const uint64_t step = fork.in_turn ? 1 : fork.left_weight;
  auto phase = static_cast<uint64_t>(
      fork.in_turn ? rest : (rest * fork.left_weight + fork.weight / 2) % fork.weight);
  size_t lefts = 0;
  size_t rights = 0;
  for (const size_t place : places) {
    const bool wraps = phase + step >= fork.weight;
    const bool goes_left = fork.in_turn ? phase < fork.left_weight : wraps;
    phase += step - (wraps ? fork.weight : 0);
    places[lefts] = spare[rights] = place;
    lefts += static_cast<size_t>(goes_left);
    rights += static_cast<size_t>(!goes_left);
  }
  std::ranges::copy(spare.first(rights), places.subspan(lefts).begin());
  const Count left = fork.left_before(first);
  deal_from(fork.left, left, places.first(lefts), spare, visit);
  deal_from(fork.right, first - left, places.subspan(lefts), spare, visit);
}

uint64_t Mixture::seed_of(size_t part, uint64_t seed) {
  return derive(key_for(seed, 0, Draw::kMix), part);
}

void Mixture::rows_of(size_t part, uint64_t seed, bool shuffle, Count count,
                      std::span<uint64_t> out) const {
  static const Order* const kOnce = each_row_once().release();  // Workers may outlive statics.
  const Part& own = parts_[part];
  const Order& order = own.order ? *own.order : *kOnce;
  const uint64_t length = order.size(own.rows);
  Epoch pass{own.rows, seed_of(part, seed), static_cast<uint64_t>(count / length), shuffle};
  auto first = static_cast<uint64_t>(count % length);
  for (std::span rest = out; !rest.empty(); ++pass.number, first = 0) {
    const size_t rows = std::min<uint64_t>(rest.size(), length - first);
    order.rows(pass, first, rest.first(rows));
    rest = rest.subspan(rows);
  }
  for (uint64_t& row : out) row += own.first_row;
}

}  // namespace fastread
