#include "columns/staging.h"

#include <algorithm>
#include <utility>

namespace fastread {

void Growable::grow(size_t count, ColumnMemory& memory) {
  const size_t needed = size_ + count;
  const bool fits = buffer_ && needed <= buffer_->size();
  const size_t room = fits ? buffer_->size() : std::max({needed, 2 * size_, kKiB});
  const size_t counted = std::min(room, needed + kMiB);
  memory.count(static_cast<double>(counted - counted_));
  if (!fits) move_to_buffer_of(room, memory);
  counted_ = counted;
}

void Growable::expect_times(size_t times, ColumnMemory& memory) {
  // A quarter is added for chance. The bound limits what a few unusually long rows can waste.
  const size_t room = std::min((size_ + size_ / 4) * times, kMiB);
  if (buffer_ && room > buffer_->size()) move_to_buffer_of(room, memory);
}

void Growable::move_to_buffer_of(size_t room, ColumnMemory& memory) {
  std::unique_ptr<Buffer> larger = memory.reserve(room);
  copy_bytes(bytes(), larger->data());
  buffer_ = std::move(larger);
}

std::string_view StringArena::keep(std::string_view text, ColumnMemory& memory) {
  if (text.size() > free_.size()) {
    const size_t usual = 16 * kKiB << std::min<size_t>(chunks_.size(), 4);
    const auto& chunk = chunks_.emplace_back(memory.acquire(std::max(text.size(), usual)));
    free_ = {chunk->data(), chunk->size()};
  }
  const MutableBytes copy = std::exchange(free_, free_.subspan(text.size())).first(text.size());
  copy_bytes(as_bytes(text), copy.data());
  return as_text(copy);
}

void StringArena::move_to(std::vector<std::unique_ptr<Buffer>>& owner) {
  for (auto& chunk : std::exchange(chunks_, {})) owner.push_back(std::move(chunk));
  free_ = {};
}

void Staging::mark_levels() {
  mark_.clear();
  for (const auto& level : lengths) mark_.push_back(level.size());
  mark_.push_back(values.bytes().size());
}

void Staging::return_to_mark() {
  if (lengths.empty()) return;
  for (size_t level = 0; level < lengths.size(); ++level) lengths[level].resize(mark_[level]);
  values.cut_to(mark_.back());
}

void join_values(Tensor& values, std::span<Staging* const> parts, ColumnMemory& memory) {
  values.allocate(memory);
  auto* at = values.data<uint8_t>();
  for (const Staging* part : parts) {
    copy_bytes(part->values.bytes(), at);
    at += part->values.bytes().size();
  }
}

Tensor row_splits(std::span<Staging* const> parts, size_t level, ColumnMemory& memory) {
  Tensor splits{DType::kInt64, {1}};
  for (const Staging* part : parts) splits.shape[0] += std::ssize(part->lengths[level]);
  splits.allocate(memory);
  auto* out = splits.data<int64_t>();
  int64_t total = *out++ = 0;
  for (const Staging* part : parts) {
    for (const int64_t length : part->lengths[level]) *out++ = total += length;
  }
  return splits;
}

void join_ragged(std::span<Tensor> out, std::span<Staging* const> parts, ColumnMemory& memory) {
  for (size_t level = 0; level + 1 < out.size(); ++level)
    out[1 + level] = row_splits(parts, level, memory);
  out[0].shape.insert(out[0].shape.begin(), out[1].data<int64_t>()[out[1].shape[0] - 1]);
  join_values(out[0], parts, memory);
}

}  // namespace fastread
