// The columns of Tensor and of nested Sequences must cope with any record.
#include <array>

#include "support.h"

void fastread::fuzz(Bytes input) {
  static const std::string plan = sample("plans/tfds");
  static const std::string sound = sample("tensor/1");
  try {
    read_with_columns(PlanNode::root(plan), std::array{as_bytes(sound), input});
  } catch (const DataError&) {
    return;
  }
}
