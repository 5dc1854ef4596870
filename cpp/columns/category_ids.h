// The ids of a Category: hash buckets, or positions in a vocabulary. docs/formats.md has the
// arithmetic.
#pragma once

#include "base/dtype.h"
#include "columns/vocabulary.h"
#include "plan/plan.h"
#include "values/value.h"

namespace fastread {

// A Decoder owns it. Immutable. A value that has no id throws a Fault.
class CategoryIds {
 public:
  explicit CategoryIds(const PlanNode& plan);

  bool fit_in(DType dtype) const;

  // Whether id_of() may be given a stored string. A vocabulary of ints takes only numbers.
  bool takes_strings() const { return !integers_; }
  int64_t id_of(std::string_view word) const;

  size_t count(Value value) const { return count_values(typed(value)); }
  // Writes as many ids as fit in `out`, and returns count(value).
  size_t read(Value value, std::span<int64_t> out) const;

 private:
  // Returns the value as strings or as ints, which text can be either of.
  Value typed(Value value) const;
  template <typename Integer>
  int64_t id_of_number(Integer number) const;
  // Returns the id of a word of the vocabulary. Throws if an unknown word has no bucket to go to.
  std::optional<int64_t> known_id(std::string_view word) const;

  std::string key_;
  uint64_t buckets_;  // For all words, or with a vocabulary for the unknown ones.
  std::shared_ptr<const Vocabulary> vocabulary_;
  bool integers_;
  bool takes_lists_;
};

}  // namespace fastread
