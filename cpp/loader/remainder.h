// What Loader(remainder=) adds to feeds and to a batch's rows. Where a wrapper is needed, the
// reader must have been counted.
#pragma once

#include "loader/feed.h"

namespace fastread {

// `rows` and then padding, up to `size` rows. The padding repeats `rows` in order, with their
// draws. If there are none, padding cannot be located, and a PartWriter puts a spare row in its
// place.
std::shared_ptr<const Rows> padded(std::shared_ptr<const Rows> rows, size_t size);

// The rows of a rank that gets nothing in a step.
std::unique_ptr<Rows> no_rows();

// A feed ends its epoch early if its rank has no row in the last step. Under remainder="pad", the
// result gives that step too, with no_rows(). Otherwise it is `feed`, which stands at `start`.
std::unique_ptr<Feed> with_last_step(std::unique_ptr<Feed> feed, const Reader& reader,
                                     const LoaderOptions& options, Position start);

// Returns the feed that `feed_at` makes. Under remainder="carry", its epochs are cut into the steps
// of a CarriedLoop, `start` is a joined position, and there must be only one rank.
std::unique_ptr<Feed> with_carry(const std::function<std::unique_ptr<Feed>(Position)>& feed_at,
                                 const Reader& reader, const LoaderOptions& options,
                                 Position start);

}  // namespace fastread
