// Which records of which files a rank streams in an epoch. Users rely on this, so it never changes.
#pragma once

#include <span>
#include <vector>

#include "order/schedule.h"

namespace fastread {

// Records [first, first + count) of a file, or as many as it has.
struct FileSlice {
  size_t file = 0;
  uint64_t first = 0;
  uint64_t count = UINT64_MAX;
};

// Every file, whole: in order, or permuted by `shuffle_key`, the epoch's key for Draw::kFileOrder.
std::vector<FileSlice> whole_files(size_t files, std::optional<uint64_t> shuffle_key);

// One rank's share. The files lie end to end in the order of whole_files(), and each rank takes a
// run of as many rows as its batches need. A shuffle also moves the start of the first run, so that
// which rows are dropped, and which rank reads what, varies even with one file.
//
// `first_rows` has the number of each file's first row, and then the total.
std::vector<FileSlice> slices_of_rank(std::span<const uint64_t> first_rows,
                                      std::optional<uint64_t> shuffle_key,
                                      const Batching& batching);
// Like slices_of_rank(), for any run of the rows.
std::vector<FileSlice> slices_of_rows(std::span<const uint64_t> first_rows,
                                      std::optional<uint64_t> shuffle_key, Span rows);

}  // namespace fastread
