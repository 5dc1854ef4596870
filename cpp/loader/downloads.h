// Downloading the rows of a list of URLs before the workers get to them.
#pragma once

#include "loader/feed.h"

namespace fastread {

// Beside streams, the memory for reads has three equal parts: for the streams' lanes, for
// downloads, and for the streamed records of the steps that wait for downloads.
inline constexpr uint64_t kMemoryPartsBesideStreams = 3;

// Starts the downloads of `feed`'s coming steps, and gives each step once they have ended. If the
// reader has no URL, it returns `feed` itself. It takes one of `memory_parts` of the memory for
// reads.
std::unique_ptr<Feed> with_downloads(std::unique_ptr<Feed> feed, const Reader& reader,
                                     const LoaderOptions& options, Stats& stats,
                                     const MemoryBudget& memory, uint64_t memory_parts = 1);

// Downloads one batch's URLs, and waits for them.
std::unique_ptr<Rows> with_downloads(std::unique_ptr<Rows> rows, const Reader& reader,
                                     const Poll& poll);

}  // namespace fastread
