// Deciding which records make up each batch.
#pragma once

#include <memory>

#include "base/slabs.h"
#include "base/workers.h"
#include "loader/known_counts.h"
#include "loader/memory_budget.h"
#include "loader/options.h"
#include "loader/reader.h"
#include "loader/stats.h"
#include "source/row_index.h"

namespace fastread {

// Thrown to whoever waits on a feed or a loop that has been stopped.
struct Cancelled : std::runtime_error {
  Cancelled() : std::runtime_error("the loader was stopped") {}
};

// This rank's rows of one step.
struct StepRows {
  std::unique_ptr<Rows> rows;  // Null for the end of an epoch.
  uint64_t end = 0;            // Position::row after the step.
};

// Gives the steps of epoch after epoch, without end. A Pipeline owns it, and calls next() from its
// feeder thread alone. It ends an epoch early if its rank has no row in the last step.
class Feed {
 public:
  virtual ~Feed() = default;

  // A damaged file throws DataError, and the feed can then go on with the other files.
  virtual StepRows next() = 0;
  // Makes a call to next() that is waiting, or would wait, throw. Any thread may call it.
  virtual void cancel() {}
  // Whether to start no epoch until the consumer asks for it, since prefetching costs downloads.
  virtual bool pauses_between_epochs() const { return false; }
};

// The step at any position, by arithmetic alone. The reader must be indexed. Under
// remainder="carry", both take the joined positions of order/carried_loop.h.
StepRows indexed_step(const Reader& reader, const LoaderOptions& options, Position position);
std::unique_ptr<Feed> indexed_feed(const Reader& reader, const LoaderOptions& options,
                                   Position start);

// What a streamed feed reads. All of it outlives the feed.
struct StreamInput {
  const LoaderOptions& options;
  size_t interleave;  // Overrides `options.interleave`, since a state may change it.
  const FileSet& files;
  const RowIndex* index;  // Null if the files have not been counted. A sharded loader needs it.
  Stats& stats;
  std::shared_ptr<KnownCounts> counts;  // Used if there is no index.
};

// Reads files from start to end on `workers`, in order or through a shuffle buffer. It gets to
// `start` by arithmetic if the counts of the files that have ended are known, and otherwise by
// reading the epoch's earlier rows again. `memory` and `slabs` must outlive the feed, its rows and
// the workers' tasks.
std::unique_ptr<Feed> streamed_feed(const StreamInput& input, const MemoryBudget& memory,
                                    Workers& workers, Slabs& slabs, Position start);

// The counts that a streamed feed of one rank needs to start at `position`: one for each file that
// has begun, in the epoch's order, or -1 if the file has not ended. Empty if they are not known.
std::vector<int64_t> stream_counts_at(const StreamInput& input, Position position);
// Adds such counts to `input.counts`. False, with none added, if they do not fit `position`.
bool learn_stream_counts(const StreamInput& input, Position position,
                         std::span<const int64_t> counts);

}  // namespace fastread
