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

// The node's `values`, or the SharedValues that its `shared` names, which must have this dtype.
std::shared_ptr<const PlanValues> own_or_shared_values(const PlanNode& plan, DType dtype);

// Values that this process's plans name by number, so that all their columns and orders share one
// copy. The number is valid while this object lives, and the values for as long as any of those
// needs them. Any thread may use these.
class SharedValues {
 public:
  SharedValues(std::span<const std::string_view> texts, DType dtype);
  SharedValues(const SharedValues&) = delete;
  SharedValues& operator=(const SharedValues&) = delete;
  ~SharedValues();

  int64_t number() const { return number_; }
  const PlanValues& values() const { return *values_; }

 private:
  std::shared_ptr<const PlanValues> values_;
  int64_t number_;
};

}  // namespace fastread
