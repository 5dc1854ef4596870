// Elements that a plan gives, as they lie in a tensor.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/dtype.h"
#include "plan/plan.h"

namespace fastread {

// Owns a copy of the elements. Immutable.
class PlanValues {
 public:
  // Numbers are packed into one of `texts`, and each string is one of its own.
  PlanValues(std::span<const std::string_view> texts, DType dtype);
  // bytes() is empty if the plan lacks the field.
  PlanValues(const PlanNode& plan, std::string_view field, DType dtype)
      : PlanValues(plan.texts(field), dtype) {}
  PlanValues(const PlanValues&) = delete;
  PlanValues& operator=(const PlanValues&) = delete;
  ~PlanValues() = default;

  DType dtype() const { return dtype_; }
  Bytes bytes() const { return bytes_; }

 private:
  DType dtype_;
  std::string joined_;
  std::vector<std::string_view> views_;
  Bytes bytes_;
};

// Values that this process's plans name by number, so that all their columns share one copy. The
// number is valid while this object lives. A column keeps the values for as long as it needs them.
// Any thread may use these.
class SharedValues {
 public:
  SharedValues(std::span<const std::string_view> texts, DType dtype);
  SharedValues(const SharedValues&) = delete;
  SharedValues& operator=(const SharedValues&) = delete;
  ~SharedValues();

  // Null if no live object has that number.
  static std::shared_ptr<const PlanValues> find(int64_t number);

  int64_t number() const { return number_; }
  const PlanValues& values() const { return *values_; }

 private:
  std::shared_ptr<const PlanValues> values_;
  int64_t number_;
};

}  // namespace fastread
