#include "pipeline/source.h"

#include "pipeline/tfrecord_source.h"

namespace fastread {

std::unique_ptr<Source> make_source(const PlanNode& plan) {
  const std::string_view kind = plan.text("kind");
  if (kind == "tfrecords") return std::make_unique<TfRecordSource>(plan);
  if (kind == "files") return file_source(plan);
  if (kind == "given") return given_source();
  throw_bad_plan("kind");
}

}  // namespace fastread
