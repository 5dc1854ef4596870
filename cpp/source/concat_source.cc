// fastread.concat: the rows of several sources, one source after another.
#include <algorithm>
#include <numeric>

#include "source/record_source.h"

namespace fastread {
namespace {

class ConcatSource final : public Source {
 public:
  ConcatSource(const PlanNode& plan, Inputs members) : members_(members.begin(), members.end()) {
    plan.expect_fields("base base_rows");
    const std::vector<int64_t> rows = plan.integers("base_rows");
    if (members_.empty() || rows.size() != members_.size()) throw_bad_plan("base_rows");
    for (size_t i = 0; i < members_.size(); ++i) {
      // Only a view of records is sure to have random access.
      if (as_record_source(*members_[i]) != nullptr) throw_bad_plan("base");
      int64_t end = 0;
      if (rows[i] < 0 || __builtin_add_overflow(first_rows_.back(), rows[i], &end))
        throw_bad_plan("base_rows");
      first_rows_.push_back(static_cast<uint64_t>(end));
      first_stores_.push_back(static_cast<uint32_t>(stores_.size()));
      std::ranges::copy(members_[i]->stores(), std::back_inserter(stores_));
    }
  }

  std::vector<const RecordStore*> stores() const override { return stores_; }

  uint64_t rows(const Poll& poll) const override {
    for (size_t i = 0; !counts_checked_ && i < members_.size(); ++i) {
      if (const uint64_t rows = members_[i]->rows(poll); rows != rows_of(i))
        throw miscounted(*members_[i], rows, rows_of(i));
    }
    if (!counts_checked_) counts_checked_ = true;
    return first_rows_.back();
  }
  bool counted() const override {
    return counts_checked_ || std::ranges::all_of(members_, &Source::counted);
  }

  bool indexed() const override { return mean_row_bytes_.peek() != nullptr; }
  void build_index(const Poll& poll) const override {
    mean_row_bytes_.get([&] {
      const auto all_rows = static_cast<double>(std::max<uint64_t>(rows(poll), 1));
      double mean = 0;
      for (size_t i = 0; i < members_.size(); ++i) {
        members_[i]->build_index(poll);
        mean += static_cast<double>(rows_of(i)) / all_rows *
                static_cast<double>(members_[i]->mean_row_bytes());
      }
      return std::make_unique<uint64_t>(static_cast<uint64_t>(mean));
    });
  }
  uint64_t mean_row_bytes() const override { return *mean_row_bytes_.peek(); }

  void locate(std::span<const uint64_t> rows, std::span<RecordRef> out) const override {
    std::vector<RecordRef> found(rows.size());
    for_each_member(rows, [&](size_t member, auto own_rows, auto places) {
      members_[member]->locate(own_rows, std::span(found).first(own_rows.size()));
      for (size_t i = 0; i < places.size(); ++i) {
        out[places[i]] = found[i];
        out[places[i]].store += first_stores_[member];
      }
    });
  }

  std::vector<OwnedRecord> gather(std::span<const uint64_t> rows, const Poll& poll) const override {
    std::vector<OwnedRecord> out(rows.size());
    for_each_member(rows, [&](size_t member, auto own_rows, auto places) {
      std::vector<OwnedRecord> found = members_[member]->gather(own_rows, poll);
      for (size_t i = 0; i < places.size(); ++i) {
        found[i].ref().store += first_stores_[member];
        out[places[i]] = std::move(found[i]);
      }
    });
    return out;
  }

  Inputs members() const override { return members_; }

 private:
  uint64_t rows_of(size_t member) const { return first_rows_[member + 1] - first_rows_[member]; }

  // Calls `visit(member, own_rows, places)` once for each member that has some of `rows`, with the
  // member's own numbers for those rows, and where in `rows` they stand.
  template <typename Visit>
  void for_each_member(std::span<const uint64_t> rows, const Visit& visit) const {
    std::vector<size_t> owners(rows.size());
    std::vector<size_t> places(rows.size());
    for (size_t i = 0; i < rows.size(); ++i) owners[i] = find_range(first_rows_, rows[i]);
    std::iota(places.begin(), places.end(), 0);
    std::ranges::sort(places, {}, [&](size_t place) { return owners[place]; });

    std::vector<uint64_t> own_rows(rows.size());
    for (size_t begin = 0, end = 0; begin < rows.size(); begin = end) {
      const size_t member = owners[places[begin]];
      for (; end < rows.size() && owners[places[end]] == member; ++end)
        own_rows[end] = rows[places[end]] - first_rows_[member];
      visit(member, std::span(own_rows).subspan(begin, end - begin),
            std::span(places).subspan(begin, end - begin));
    }
  }

  std::vector<SharedSource> members_;
  std::vector<uint64_t> first_rows_{0};  // Of each member, and then the total.
  std::vector<uint32_t> first_stores_;   // Of each member.
  std::vector<const RecordStore*> stores_;
  // These caches keep the work for each batch from growing with the number of members.
  mutable std::atomic<bool> counts_checked_{false};
  Lazy<uint64_t> mean_row_bytes_;  // Set once every member is indexed.
};

const SourceKind kConcat("concat", construct_source<ConcatSource>);

}  // namespace
}  // namespace fastread
