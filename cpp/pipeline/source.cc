#include "pipeline/source.h"

#include "net/url.h"
#include "pipeline/tfrecord_source.h"

namespace fastread {
namespace {

std::unique_ptr<Source> make_base(const PlanNode& plan) {
  const std::string_view kind = plan.text("kind");
  if (kind == "tfrecords") return std::make_unique<TfRecordSource>(plan);
  if (kind == "files") return file_source(plan);
  if (kind == "given") return given_source();
  throw_bad_plan("kind");
}

}  // namespace

std::unique_ptr<Source> make_source(const PlanNode& plan) {
  if (plan.text("kind") != "view") return make_base(plan);
  return view_source(plan, make_base(plan.node("base")));
}

DataError miscounted(const Source& source, uint64_t rows, uint64_t expected) {
  return {{redacted(source.name({}))},
          concat("this and the source's other files now hold ", rows,
                 " records, but the dataset was built for ", expected, "; build it again")};
}

}  // namespace fastread
