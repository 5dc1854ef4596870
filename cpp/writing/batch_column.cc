#include "writing/batch_column.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace fastread::writing {

BatchColumn::BatchColumn(std::string key, const NumberMatrix& numbers)
    : key_(std::move(key)),
      rows_(numbers.lines),
      numbers_(numbers.first_line),
      row_stride_(numbers.line_stride) {}

BatchColumn::BatchColumn(std::string key, const FeatureValues& numbers,
                         std::span<const int64_t> splits)
    : key_(std::move(key)),
      rows_(splits.size() - 1),
      numbers_(numbers),
      splits_(splits.begin(), splits.end()) {
  if (splits_.empty() || splits_.front() != 0 || splits_.back() != numbers.count ||
      !std::ranges::is_sorted(splits_)) {
    throw Refusal(key_, {}, "its row_splits must rise from 0 to the number of its values");
  }
}

BatchColumn::BatchColumn(std::string key, std::vector<FeatureValues> rows)
    : key_(std::move(key)), rows_(rows.size()), listed_(std::move(rows)) {}

void BatchColumn::choose_list_kinds(ListKind& key_kind) {
  if (rows_ == 0 || choose_at_once(key_kind)) return;
  for (size_t index = 0; index < rows_; ++index) {
    FeatureValues values = row(index);
    try {
      choose_list_kind(values, key_kind);
    } catch (const Fault& fault) {
      throw Refusal(key_, index, fault.what());
    }
    (listed_.empty() ? numbers_ : listed_[index]).stored_as = values.stored_as;
  }
}

bool BatchColumn::choose_at_once(ListKind& key_kind) {
  FeatureValues all = numbers_;
  if (splits_.empty()) {
    if (!is_uniform() || numbers_.count != 1) return false;
    all.count = rows_;
    all.stride = row_stride_;
  }
  try {
    choose_list_kind(all, key_kind);
  } catch (const Fault&) {
    return false;
  }
  numbers_.stored_as = all.stored_as;
  return true;
}

}  // namespace fastread::writing
