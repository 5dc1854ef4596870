// Which sources of a concat or a mix a loader streams.
#pragma once

#include "loader/feed.h"
#include "order/mixture.h"
#include "source/record_source.h"

namespace fastread {

// Whether a loader with these options reads the files from start to end, rather than by an index.
inline bool is_streamed(const RecordSource& records, const LoaderOptions& options,
                        const Poll& poll) {
  return (options.shuffle && options.window) || !records.files(poll).has_random_access();
}

// A LoaderCore owns it, and its reader must outlive it. Immutable.
class StreamedMix {
 public:
  // How one part of the mixture is read.
  struct Part {
    const RecordSource* records = nullptr;  // Null for a part that is read by random access.
    uint32_t store = 0;                     // The number of `records` among the concat's stores.
  };

  // It opens the files of a concat's records, and counts the rows if any must be streamed.
  StreamedMix(const Reader& reader, const LoaderOptions& options, const Poll& poll);

  // False if no source is streamed, as for anything but a concat or a mix. The other methods must
  // not be called then.
  bool streams() const { return !parts_.empty(); }
  const Mixture& mixture() const { return mixture_; }
  std::span<const Part> parts() const { return parts_; }
  // Whether each part ends before the next begins.
  bool in_turn() const { return in_turn_; }
  // Indexes the sources that are not streamed.
  void build_index(const Poll& poll) const;
  // Of the sources that are not streamed. It needs their index.
  uint64_t mean_indexed_row_bytes() const;

 private:
  Mixture mixture_{0};
  std::vector<Part> parts_;
  std::vector<const Source*> indexed_;
  bool in_turn_ = false;
};

// What a mixed feed reads. All of it outlives the feed.
struct MixedInput {
  const StreamedMix& mix;
  const Reader& reader;
  const LoaderOptions& options;
  size_t interleave;  // Overrides `options.interleave`, since a state may change it.
  Stats& stats;
};

// Draws each step's rows from the streams and the indexed sources of a StreamedMix, whose index
// must be built. `memory` and `slabs` must outlive the feed, its rows and the workers' tasks.
std::unique_ptr<Feed> mixed_feed(const MixedInput& input, const MemoryBudget& memory,
                                 Workers& workers, Slabs& slabs, Position start);

}  // namespace fastread
