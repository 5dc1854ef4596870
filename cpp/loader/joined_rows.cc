#include "loader/joined_rows.h"

#include <algorithm>

namespace fastread {

void JoinedRows::add(std::shared_ptr<const Rows> rows, Span run) {
  bytes_ += rows->bytes() / rows->size() * run.size();
  owned_bytes_ += rows->owned_bytes() / rows->size() * run.size();
  runs_.push_back({std::move(rows), run.end, size() + run.size()});
}

const JoinedRows::Run& JoinedRows::run_of(size_t row) const {
  return *std::ranges::upper_bound(runs_, row, {}, &Run::end);
}

void JoinedRows::locate(size_t branch, size_t first, std::span<RecordRef> out) const {
  while (!out.empty()) {
    const Run& run = run_of(first);
    const size_t count = std::min(out.size(), run.end - first);
    run.rows->locate(branch, run.own_row(first), out.first(count));
    first += count;
    out = out.subspan(count);
  }
}

uint64_t JoinedRows::draws(size_t row) const {
  const Run& run = run_of(row);
  return run.rows->draws(run.own_row(row));
}

}  // namespace fastread
