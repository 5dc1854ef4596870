#include "source/source.h"

#include <map>

#include "net/secrets.h"
#include "source/record_source.h"

namespace fastread {
namespace {

// Each take() or repeat() of a concat, and each concat of those, adds a level.
constexpr size_t kMostSourceNesting = 100;

std::unique_ptr<Source> source_of_its_kind(const PlanNode& plan, Inputs inputs) {
  if (const auto* container = ContainerKind::find(plan.text("kind")))
    return std::make_unique<RecordSource>(plan, (*container)());
  const auto* make = SourceKind::find(plan.text("kind"));
  if (make == nullptr) throw_unknown_kind(plan);
  return (*make)(plan, inputs);
}

// A graph holds only a name for a source whose URLs have secrets. Its plan stays in the process.
std::unique_ptr<Source> secret_source(const PlanNode& plan) {
  plan.expect_fields("secret");
  const std::shared_ptr<const Secret> secret = find_secret(std::string(plan.text("secret")));
  if (!secret) {
    throw std::invalid_argument(
        "this dataset's URLs hold passwords, tokens or signatures, so they were left out of its "
        "graph; build the dataset in this process, or store them with Http(export_urls=True)");
  }
  return source_of_its_kind(PlanNode::root(secret->source), {});
}

std::unique_ptr<Source> source_on(const PlanNode& plan, Inputs inputs) {
  return plan.text("kind") == "secret" ? secret_source(plan) : source_of_its_kind(plan, inputs);
}

using ReusedSources = std::map<uint64_t, SharedSource>;

// A graph holds files that several views read only once: in the first node that has their number.
// Such a source has no base, so a small plan cannot stand for a huge nest.
SharedSource reused_source(const PlanNode& plan, ReusedSources& reused) {
  plan.expect_fields("number source");
  SharedSource& source = reused[plan.count("number")];
  if (plan.has("source") == (source != nullptr)) throw_bad_plan("number");
  if (source == nullptr) source = source_on(plan.node("source"), {});
  return source;
}

// NOLINTNEXTLINE(misc-no-recursion): kMostSourceNesting bounds it.
std::unique_ptr<Source> make_nested(const PlanNode& plan, size_t depth, ReusedSources& reused) {
  if (depth > kMostSourceNesting) throw_bad_plan("base");
  std::vector<SharedSource> inputs;
  for (const PlanNode& base : plan.nodes("base")) {
    inputs.push_back(base.text("kind") == "reused" ? reused_source(base, reused)
                                                   : make_nested(base, depth + 1, reused));
  }
  return source_on(plan, inputs);
}

}  // namespace

std::vector<OwnedRecord> Source::gather(std::span<const uint64_t> rows,
                                        const Poll& /*poll*/) const {
  std::vector<RecordRef> located(rows.size());
  locate(rows, located);
  return {located.begin(), located.end()};
}

std::unique_ptr<Source> make_source(const PlanNode& plan, Inputs inputs) {
  ReusedSources reused;
  return inputs.empty() ? make_nested(plan, 0, reused) : source_of_its_kind(plan, inputs);
}

std::vector<SharedSource> make_sources(const PlanNode& plan) {
  ReusedSources reused;
  std::vector<SharedSource> sources;
  for (const PlanNode& node : plan.nodes("source")) sources.push_back(make_nested(node, 0, reused));
  return sources;
}

DataError miscounted(const Source& source, uint64_t rows, uint64_t expected) {
  return {{std::string(source.stores().front()->name({}))},
          concat("this and the source's other files now hold ", rows,
                 " records, but the dataset was built for ", expected, "; build it again")};
}

}  // namespace fastread
