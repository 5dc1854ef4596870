#include "order/file_slices.h"

#include "order/permutation.h"

namespace fastread {

std::vector<FileSlice> whole_files(size_t files, std::optional<uint64_t> shuffle_key) {
  const Permutation shuffled(files, shuffle_key.value_or(0));
  std::vector<FileSlice> slices(files);
  for (size_t i = 0; i < files; ++i) slices[i].file = shuffle_key ? shuffled(i) : i;
  return slices;
}

std::vector<FileSlice> slices_of_rank(std::span<const uint64_t> first_rows,
                                      std::optional<uint64_t> shuffle_key,
                                      const Batching& batching) {
  const Schedule schedule(batching, first_rows.back());
  return slices_of_rows(
      first_rows, shuffle_key,
      {schedule.rows_below(batching.rank), schedule.rows_below(batching.rank + 1)});
}

std::vector<FileSlice> slices_of_rows(std::span<const uint64_t> first_rows,
                                      std::optional<uint64_t> shuffle_key, Span rows) {
  const std::vector<FileSlice> files = whole_files(first_rows.size() - 1, shuffle_key);
  uint64_t skip = rows.begin;
  uint64_t wanted = rows.size();
  if (shuffle_key) skip += below(derive(*shuffle_key, UINT64_MAX - 1), first_rows.back());

  std::vector<FileSlice> slices;
  for (size_t i = 0; wanted != 0; ++i) {
    const size_t file = files[i % files.size()].file;
    const uint64_t records = first_rows[file + 1] - first_rows[file];
    const uint64_t first = std::min(skip, records);
    const uint64_t count = std::min(wanted, records - first);
    if (count != 0) slices.push_back({file, first, count});
    skip -= first;
    wanted -= count;
  }
  return slices;
}

}  // namespace fastread
