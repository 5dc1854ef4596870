#include "loader/bad_rows.h"

#include <algorithm>
#include <utility>

namespace fastread {
namespace {

constexpr size_t kErrorsKept = 100;
constexpr uint64_t kLeastRowsForShare = 1000;
constexpr std::string_view kOverLimit =
    "more than max_errors allows; fix the data, or raise max_errors";

DataError too_many_bad_rows(const DataError& latest, RowCounts counts, std::string_view why) {
  return latest.after(concat(counts.bad, " of ", counts.rows, " rows in this epoch are bad, ", why,
                             ". The latest: "));
}

}  // namespace

void ErrorLog::add(const DataError& error, OnError policy) {
  const std::scoped_lock lock(mutex_);
  latest_.push_back(error);
  if (latest_.size() > kErrorsKept && !keeps_all_) latest_.pop_front();
  const uint64_t total = ++total_;
  const std::string_view done = policy == OnError::kSkip ? "skipped" : "replaced";
  if (total <= kWarningsInFull) {
    warnings_.push_back(concat(done, " a bad row: ", error.what()));
  } else if (deserves_warning(total)) {
    warnings_.push_back(concat(done, ' ', total,
                               " bad rows so far (see loader.errors); the latest: ", error.what()));
  }
}

std::vector<DataError> ErrorLog::latest() {
  const std::scoped_lock lock(mutex_);
  return {latest_.begin(), latest_.end()};
}

std::vector<std::string> ErrorLog::take_warnings() {
  if (total() == 0) return {};
  const std::scoped_lock lock(mutex_);
  return std::exchange(warnings_, {});
}

RowCounts ErrorLog::add_to_shared_counts(uint64_t rows, std::span<const DataError> bad,
                                         uint64_t most_distinct) {
  const std::scoped_lock lock(mutex_);
  shared_counts_.rows += rows;
  shared_counts_.bad += bad.size();
  for (const DataError& error : bad) {
    if (bad_places_.size() <= most_distinct)
      bad_places_.insert(std::hash<std::string>()(describe(error.place())));
  }
  shared_counts_.distinct_bad = bad_places_.size();
  return shared_counts_;
}

void ErrorLog::clear_shared_counts() {
  const std::scoped_lock lock(mutex_);
  shared_counts_ = {};
  bad_places_.clear();
}

void ErrorBudget::count_rows(uint64_t rows, std::span<const DataError> bad) {
  counts_.rows += rows;
  counts_.bad += bad.size();
  counts_.distinct_bad = counts_.bad;
  for (const DataError& error : bad) log_.add(error, options_.on_error);
  if (!bad.empty()) latest_ = bad.back();
  const RowCounts shared = log_.add_to_shared_counts(rows, bad, options_.max_errors.value_or(0));
  if (!latest_) return;
  for (const RowCounts counts : {counts_, shared}) {
    if (over_limit(counts)) throw too_many_bad_rows(*latest_, counts, kOverLimit);
  }
}

void ErrorBudget::count(const Batch& batch) {
  if (options_.on_error == OnError::kRaise) return;
  count_rows(batch.rows_tried, batch.bad_rows);
  if (latest_ && batch.empty() && options_.batching.world > 1) {
    throw latest_->after(
        "every row of this rank's batch is bad, and skipping it would leave the other ranks "
        R"(waiting for a step; use on_error="replace". The last: )");
  }
}

void ErrorBudget::count_carried(const Batch& batch, const CarriedLoop& loop, Position start) {
  if (options_.on_error == OnError::kRaise) return;
  std::span bad(batch.bad_rows);
  std::span numbers(batch.bad_row_numbers);
  size_t end = 0;
  for (const auto& [epoch, positions] : loop.share_at(start)) {
    if (carried_epoch_.value_or(loop.end_in_epoch(start).epoch) != epoch) end_epoch();
    carried_epoch_ = epoch;
    end += positions.size();
    const auto count =
        static_cast<size_t>(std::ranges::lower_bound(numbers, end) - numbers.begin());
    count_rows(positions.size(), bad.first(count));
    bad = bad.subspan(count);
    numbers = numbers.subspan(count);
  }
}

void ErrorBudget::end_epoch() {
  const ErrorBudget ended = *this;
  start_epoch();
  if (!ended.latest_ || !ended.whole_epoch_) return;
  const RowCounts counts = ended.counts_;
  if (share_exceeded(counts)) throw too_many_bad_rows(*ended.latest_, counts, kOverLimit);
  if (options_.endless && options_.on_error == OnError::kSkip && counts.bad == counts.rows) {
    throw too_many_bad_rows(*ended.latest_, counts,
                            "so epochs=None would never give a batch; fix the data");
  }
}

void ErrorBudget::start_epoch() {
  whole_epoch_ = true;
  carried_epoch_.reset();
  counts_ = {};
  latest_.reset();
  log_.clear_shared_counts();
}

bool ErrorBudget::share_exceeded(RowCounts counts) const {
  return static_cast<double>(counts.bad) / static_cast<double>(counts.rows) >
         options_.max_error_share.value_or(1);
}

bool ErrorBudget::over_limit(RowCounts counts) const {
  return counts.distinct_bad > options_.max_errors.value_or(UINT64_MAX) ||
         (counts.rows >= kLeastRowsForShare && share_exceeded(counts));
}

}  // namespace fastread
