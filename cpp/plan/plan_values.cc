#include "plan/plan_values.h"

#include <map>

#include "base/fork.h"

namespace fastread {
namespace {

struct SharedValuesTable {
  std::map<int64_t, std::shared_ptr<const PlanValues>> by_number;
  int64_t last_number = 0;
};

// Guarded by global_mutex(), and never destroyed: other threads may still look here at exit.
SharedValuesTable& shared_values() {
  static auto* const table = new SharedValuesTable();
  return *table;
}

}  // namespace

PlanValues::PlanValues(std::span<const std::string_view> texts, DType dtype) : dtype_(dtype) {
  if (!is_string(dtype)) {
    if (!texts.empty()) joined_ = texts[0];
    bytes_ = as_bytes(joined_);
    return;
  }
  size_t size = 0;
  for (const std::string_view text : texts) size += text.size();
  joined_.reserve(size);  // So that appending moves none of the strings.
  views_.reserve(texts.size());
  for (const std::string_view text : texts) {
    joined_ += text;
    views_.push_back(std::string_view(joined_).substr(joined_.size() - text.size()));
  }
  bytes_ = {reinterpret_cast<const uint8_t*>(views_.data()), std::span(views_).size_bytes()};
}

SharedValues::SharedValues(std::span<const std::string_view> texts, DType dtype)
    : values_(std::make_shared<PlanValues>(texts, dtype)) {
  const std::scoped_lock lock(global_mutex());
  // NOLINTNEXTLINE(cppcoreguidelines-prefer-member-initializer): it needs the lock.
  number_ = ++shared_values().last_number;
  shared_values().by_number[number_] = values_;
}

SharedValues::~SharedValues() {
  const std::scoped_lock lock(global_mutex());
  shared_values().by_number.erase(number_);
}

std::shared_ptr<const PlanValues> own_or_shared_values(const PlanNode& plan, DType dtype) {
  if (!plan.has("shared")) return std::make_shared<PlanValues>(plan, "values", dtype);
  const int64_t number = plan.integer("shared");
  const std::scoped_lock lock(global_mutex());
  const auto found = shared_values().by_number.find(number);
  if (found == shared_values().by_number.end() || found->second->dtype() != dtype)
    throw_bad_plan("shared");
  return found->second;
}

}  // namespace fastread
