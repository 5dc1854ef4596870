// The Source seam: a numbered collection of rows.
#pragma once

#include <memory>
#include <vector>

#include "base/registry.h"
#include "plan/plan.h"
#include "source/record_store.h"

namespace fastread {

// Counts rows, and finds the record of each in one of its stores. Some sources are stores
// themselves, and others renumber the rows of other sources.
//
// A shared_ptr owns it. Thread-safe, and usable after a fork. No file is opened until it is needed.
class Source : public std::enable_shared_from_this<Source> {
 public:
  virtual ~Source() = default;

  // RecordRef::store is an index into this list, which is never empty.
  virtual std::vector<const RecordStore*> stores() const = 0;

  // Unless counted(), this scans the files.
  virtual uint64_t rows(const Poll& poll) const = 0;
  virtual bool counted() const { return true; }

  // Whether locate() and mean_row_bytes() may be called. build_index() makes it so, except for a
  // RecordSource whose files can only be streamed.
  virtual bool indexed() const { return true; }
  virtual void build_index(const Poll& /*poll*/) const {}
  virtual uint64_t mean_row_bytes() const = 0;
  // Finds the records of these rows, and reads nothing.
  virtual void locate(std::span<const uint64_t> rows, std::span<RecordRef> out) const = 0;

  // Like locate(), but it needs no index, and may read files from their start to get to the rows.
  virtual std::vector<OwnedRecord> gather(std::span<const uint64_t> rows, const Poll& poll) const;

  // members() and whole_base() let a loader find the records in a concat that it can stream.
  // The sources of a concat. Empty for any other source.
  virtual std::span<const std::shared_ptr<const Source>> members() const { return {}; }
  // For a view that has each row of its base once and in order, that base. Otherwise null.
  virtual const Source* whole_base() const { return nullptr; }
};

using SharedSource = std::shared_ptr<const Source>;
// The sources that a source is built on.
using Inputs = std::span<const SharedSource>;

// Makes the source that a plan's node describes. A source that is built on others takes `inputs`
// if there are any, and so shares their indexes. Otherwise it makes them from its node.
std::unique_ptr<Source> make_source(const PlanNode& plan, Inputs inputs = {});
// Makes each `source` at the top of a plan. Those that read the same files share them.
std::vector<SharedSource> make_sources(const PlanNode& plan);

// Registers a source under the `kind` that its node gives. A container needs none.
using SourceKind = Registration<std::unique_ptr<Source> (*)(const PlanNode&, Inputs)>;

// The entry of a SourceKind whose class is made from its node, and its inputs if it takes any.
template <typename Kind>
std::unique_ptr<Source> construct_source(const PlanNode& plan, Inputs inputs) {
  if constexpr (std::is_constructible_v<Kind, const PlanNode&, Inputs>)
    return std::make_unique<Kind>(plan, inputs);
  else
    return std::make_unique<Kind>(plan);
}

// The error for a source that no longer has the number of rows that a plan was made for.
DataError miscounted(const Source& source, uint64_t rows, uint64_t expected);

}  // namespace fastread
