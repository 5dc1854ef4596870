#include "loader/options.h"

#include "base/machine.h"
#include "loader/mixup.h"
#include "order/shuffle_buffer.h"

namespace fastread {

Remainder remainder_named(std::string_view name) {
  if (name == "pad") return Remainder::kPad;
  if (name == "carry") return Remainder::kCarry;
  if (!name.empty()) throw_bad_plan("remainder");
  return Remainder::kShort;
}

void expect_top_fields(const PlanNode& plan) {
  plan.expect_fields(
      "source columns order batch_size world rank drop_remainder shuffle window seed endless "
      "threads memory on_error max_errors max_error_share rows rows_apart interleave mixup "
      "remainder carried_epochs cache");
  // Graphs of version 1 have this flag, which is always off in a graph that could be exported.
  if (plan.flag("rows_apart")) throw_bad_plan("rows_apart");
}

LoaderOptions::LoaderOptions(const PlanNode& plan)
    : batching{plan.count("batch_size", 1), plan.optional_count("world", 1).value_or(1),
               plan.optional_count("rank").value_or(0), plan.flag("drop_remainder")},
      shuffle(plan.flag("shuffle")),
      window(plan.optional_count("window", 1)),
      interleave(plan.optional_count("interleave", 1).value_or(kVersion1Interleave)),
      seed(static_cast<uint64_t>(plan.integer("seed"))),
      endless(plan.flag("endless")),
      threads(plan.has("threads") ? plan.count("threads", 1) : usable_cpus()),
      memory(plan.optional_count("memory", 1)),
      max_errors(plan.optional_count("max_errors")),
      expected_rows(plan.optional_count("rows")) {
  expect_top_fields(plan);
  if (interleave > kMostInterleave) throw_bad_plan("interleave");
  if (batching.rank >= batching.world) throw_bad_plan("rank");
  if (plan.has("max_error_share")) max_error_share = plan.real("max_error_share");
  if (plan.has("mixup")) stage = mixup_stage(plan.node("mixup"));
  const std::string_view policy = plan.has("on_error") ? plan.text("on_error") : "raise";
  if (policy == "skip") {
    on_error = OnError::kSkip;
  } else if (policy == "replace") {
    on_error = OnError::kReplace;
  } else if (policy != "raise") {
    throw_bad_plan("on_error");
  }
  if (plan.has("remainder")) {
    batching.remainder = remainder_named(plan.text("remainder"));
    if (batching.drop_remainder || on_error == OnError::kSkip) throw_bad_plan("remainder");
  }
  batching.carried_epochs = plan.optional_count("carried_epochs", 1);
  if (batching.carried_epochs.has_value() != (batching.carries() && !endless))
    throw_bad_plan("carried_epochs");
  if (plan.has("cache")) {
    const PlanNode node = plan.node("cache");
    node.expect_fields("name bytes");
    cache = PixelCache::open(node.text("name"), node.count("bytes", PixelCache::kLeastBytes));
  }
}

}  // namespace fastread
