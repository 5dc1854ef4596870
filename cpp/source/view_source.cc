// Source.take and Source.repeat: rows of another source, picked and repeated. A view always has
// random access, for which it copies records that can only be streamed.
#include <numeric>

#include "source/record_copy.h"

namespace fastread {
namespace {

class ViewSource final : public Source {
 public:
  ViewSource(const PlanNode& plan, Inputs inputs)
      : base_(inputs.empty() ? nullptr : inputs[0]),
        base_rows_(plan.count("base_rows")),
        rows_(plan.count("rows")),
        picks_(plan.packed<uint64_t>("picks")) {
    plan.expect_fields("base base_rows rows picks");
    if (inputs.size() != 1) throw_bad_plan("base");
    const auto outside = [&](uint64_t row) { return row >= base_rows_; };
    if (std::ranges::any_of(picks_, outside) || (rows_ != 0 && base_rows_ == 0))
      throw_bad_plan("picks");
  }

  std::vector<const RecordStore*> stores() const override { return base_->stores(); }

  uint64_t rows(const Poll& poll) const override {
    if (const uint64_t rows = base_->rows(poll); rows != base_rows_)
      throw miscounted(*base_, rows, base_rows_);
    return rows_;
  }
  bool counted() const override { return base_->counted(); }

  bool indexed() const override { return copy_.peek() != nullptr || base_->indexed(); }
  void build_index(const Poll& poll) const override {
    rows(poll);
    const RecordSource* records = as_record_source(*base_);
    if (records == nullptr || records->files(poll).has_random_access())
      return base_->build_index(poll);
    copy_.get([&] { return std::make_unique<RecordCopy>(*records, distinct_base_rows(), poll); });
  }
  uint64_t mean_row_bytes() const override {
    const RecordCopy* copy = copy_.peek();
    return copy != nullptr ? copy->mean_bytes() : base_->mean_row_bytes();
  }

  void locate(std::span<const uint64_t> rows, std::span<RecordRef> out) const override {
    const std::vector<uint64_t> picked = in_base(rows);
    const RecordCopy* copy = copy_.peek();
    if (copy == nullptr) return base_->locate(picked, out);
    for (size_t i = 0; i < rows.size(); ++i) out[i] = copy->locate(picked[i]);
  }

  std::vector<OwnedRecord> gather(std::span<const uint64_t> rows, const Poll& poll) const override {
    return copy_.peek() != nullptr ? Source::gather(rows, poll)
                                   : base_->gather(in_base(rows), poll);
  }

  const Source* whole_base() const override {
    return picks_.empty() && rows_ == base_rows_ ? base_.get() : nullptr;
  }

 private:
  std::vector<uint64_t> in_base(std::span<const uint64_t> rows) const {
    std::vector<uint64_t> picked(rows.begin(), rows.end());
    for (uint64_t& row : picked)
      row = picks_.empty() ? row % base_rows_ : picks_[row % picks_.size()];
    return picked;
  }

  // In rising order.
  std::vector<uint64_t> distinct_base_rows() const {
    std::vector<uint64_t> rows = picks_;
    if (picks_.empty()) {
      rows.resize(std::min(rows_, base_rows_));
      std::iota(rows.begin(), rows.end(), 0);
    }
    std::ranges::sort(rows);
    rows.erase(std::ranges::unique(rows).begin(), rows.end());
    return rows;
  }

  SharedSource base_;
  uint64_t base_rows_;
  uint64_t rows_;
  std::vector<uint64_t> picks_;  // The view cycles through these. If empty, through all rows.
  Lazy<RecordCopy> copy_;
};

const SourceKind kView("view", construct_source<ViewSource>);

}  // namespace
}  // namespace fastread
