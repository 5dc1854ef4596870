// Tables of the kinds of container, source, column and order. Each kind's own file adds to one.
#pragma once

#include <string_view>
#include <utility>

namespace fastread {

// One entry in the table for the type `Entry`. Define it as a constant at namespace scope, so that
// the table is complete once the library has loaded. Any thread may call find() from then on.
template <typename Entry>
class Registration {
 public:
  Registration(std::string_view kind, Entry entry) noexcept
      : kind_(kind), entry_(entry), next_(std::exchange(first_, this)) {}
  Registration(const Registration&) = delete;
  Registration& operator=(const Registration&) = delete;
  ~Registration() = default;

  // Null if nothing is registered as `kind`.
  static const Entry* find(std::string_view kind) {
    for (const Registration* each = first_; each != nullptr; each = each->next_) {
      if (each->kind_ == kind) return &each->entry_;
    }
    return nullptr;
  }

 private:
  static inline const Registration* first_ = nullptr;

  std::string_view kind_;
  Entry entry_;
  const Registration* next_;
};

}  // namespace fastread
