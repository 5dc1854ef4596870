// One key's values for every row of a batch. A column views its numbers and strings, which must
// outlive it. Any number of threads may call its const methods at once.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "writing/feature_values.h"

namespace fastread::writing {

// Numbers in lines of equal length, with any strides.
struct NumberMatrix {
  FeatureValues first_line;
  size_t lines = 0;
  ptrdiff_t line_stride = 0;  // In bytes.
};

class BatchColumn {
 public:
  // Each line is a row.
  BatchColumn(std::string key, const NumberMatrix& numbers);
  // Row i has the numbers from splits[i] up to splits[i + 1]. Throws a Refusal for bad splits.
  BatchColumn(std::string key, const FeatureValues& numbers, std::span<const int64_t> splits);
  // Each row has values of its own, of any type.
  BatchColumn(std::string key, std::vector<FeatureValues> rows);

  const std::string& key() const { return key_; }
  size_t rows() const { return rows_; }
  // Whether all rows have one count of numbers, and one list kind.
  bool is_uniform() const { return splits_.empty() && listed_.empty(); }

  // As choose_list_kind() on each row in turn, but throws a Refusal.
  void choose_list_kinds(ListKind& key_kind);

  FeatureValues row(size_t index) const {
    if (!listed_.empty()) return listed_[index];
    FeatureValues values = numbers_;
    if (splits_.empty()) {
      values.data += static_cast<ptrdiff_t>(index) * row_stride_;
      return values;
    }
    values.data = numbers_.at(splits_[index]);
    values.count = splits_[index + 1] - splits_[index];
    if (values.is_untyped()) values.stored_as = ListKind::kUnset;
    return values;
  }

 private:
  // Checks all numbers in one loop, if they lie in one line. Returns false if they do not, or if
  // one is refused.
  bool choose_at_once(ListKind& key_kind);

  std::string key_;
  size_t rows_ = 0;
  FeatureValues numbers_;  // The first row, or with splits the numbers of all rows.
  ptrdiff_t row_stride_ = 0;
  std::vector<size_t> splits_;
  std::vector<FeatureValues> listed_;
};

}  // namespace fastread::writing
