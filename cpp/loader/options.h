// The arguments of fastread.Loader, as the plan's top node gives them.
#pragma once

#include "image/pixel_cache.h"
#include "loader/stage.h"
#include "order/schedule.h"
#include "plan/plan.h"

namespace fastread {

enum class OnError : uint8_t { kRaise, kSkip, kReplace };

struct LoaderOptions {
  explicit LoaderOptions(const PlanNode& plan);

  Batching batching;
  bool shuffle;
  std::optional<uint64_t> window;
  size_t interleave;
  uint64_t seed;
  bool endless;
  size_t threads;
  std::optional<uint64_t> memory;
  std::shared_ptr<PixelCache> cache;  // It may be null.
  OnError on_error = OnError::kRaise;
  // Limits on an epoch's bad rows.
  std::optional<uint64_t> max_errors;
  std::optional<double> max_error_share;
  // The rows in an epoch that a graph was built for.
  std::optional<uint64_t> expected_rows;
  Stage stage;  // It may be empty.
};

// The plan's `remainder`: "pad", "carry", or "" for neither.
Remainder remainder_named(std::string_view name);

// Throws std::invalid_argument if the top node has a field that is neither an option nor a
// Reader's.
void expect_top_fields(const PlanNode& plan);

}  // namespace fastread
