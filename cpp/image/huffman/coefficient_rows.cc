#include "image/huffman/coefficient_rows.h"

#include <algorithm>

namespace fastread::huffman {
namespace {

// Stretches are cut to equal costs, so that lanes finish together. A cost is bits, plus kBlockCost
// for each block, since a flat block has two symbols in very few bits.
constexpr size_t kBlockCost = 6;
constexpr size_t kMostStretchCost = size_t{8} * 512;
constexpr size_t kLeastStretchCost = size_t{8} * 96;
constexpr size_t kLeastStretchCount = 60;  // A small file gets short stretches, to fill the lanes.
// With more restart markers than this allows, the entry points would be too large to keep.
constexpr size_t kLeastBytesForEachPoint = 4 * sizeof(EntryPoint);

}  // namespace

void CoefficientRows::start(Bytes file, Bytes data, std::span<const BlockCoding> codings,
                            size_t restart_interval, const Window& window, Arena& arena) {
  // One stream gains nothing from entry points if it has nothing to skip.
  const bool pays = kernels_->decode_stretches != nullptr || !window.is_whole();
  uses_points_ =
      store_ != nullptr && pays && std::ranges::all_of(codings, [](const BlockCoding& coding) {
        return coding.component < EntryPoint().dc.size();
      });
  file_ = file;
  if (uses_points_) content_ = fingerprint(file);
  const size_t mcus = window.image_columns * window.image_rows;
  scan_.start(data, codings, mcus, restart_interval, *kernels_, arena);
  window_ = window;
  row_ = arena.take<DctBlock>(window.columns * codings.size());
  in_lanes_ = band_.start(scan_, *kernels_, arena);
  known_mcus_ = 0;
  if (!uses_points_) return;

  known_mcus_ = store_->recall(content_, points_);
  first_new_point_ = points_.size() - 1;
  cursor_ = {points_.data(), 0};
  const size_t cost = 8 * scan_.bytes().size() + kBlockCost * mcus * codings.size();
  stretch_cost_ = std::clamp(cost / kLeastStretchCount, kLeastStretchCost, kMostStretchCost);
}

const DctBlock* CoefficientRows::row(size_t number) {
  const size_t first = window_.first_mcu(number);
  const size_t known_rows = known_mcus_ / window_.image_columns;
  const bool known = number < known_rows;
  if (known && in_lanes_ && band_.row(number) == nullptr) {
    const size_t end = std::clamp(window_.end_row, number + 1, known_rows);
    cursor_.move_to(first);
    in_lanes_ = band_.decode(window_, number, end, cursor_);
  }
  if (const DctBlock* blocks = band_.row(number)) return blocks;

  if (scan_.next_mcu() < known_mcus_) jump_toward(std::min(first, known_mcus_));
  std::memset(row_.data(), 0, row_.size_bytes());
  decode_to(first, nullptr);
  decode_to(first + window_.columns, row_.data());
  if (!known) decode_to((number + 1) * window_.image_columns, nullptr);
  return row_.data();
}

void CoefficientRows::jump_toward(size_t mcu) {
  cursor_.move_to(mcu);
  if (cursor_.mcu > scan_.next_mcu()) scan_.go_to(cursor_.mcu, *cursor_.point);
}

void CoefficientRows::decode_to(size_t mcu, DctBlock* blocks) {
  if (!uses_points_ || mcu <= known_mcus_) return scan_.decode(mcu - scan_.next_mcu(), blocks);
  const size_t per_mcu = scan_.codings().size();
  while (scan_.next_mcu() < mcu) {
    const EntryPoint& last = points_.back();
    if (scan_.restart() ||
        scan_.here().bit - last.bit + kBlockCost * per_mcu * last.mcus >= stretch_cost_) {
      note_entry_point();
    }
    scan_.decode(1, blocks);
    ++points_.back().mcus;
    if (blocks != nullptr) blocks += per_mcu;
  }
}

void CoefficientRows::note_entry_point() {
  (points_.back().mcus == 0 ? points_.back() : points_.emplace_back()) = scan_.here();
}

void CoefficientRows::finish() {
  if (!uses_points_ || scan_.next_mcu() <= known_mcus_) return;
  note_entry_point();
  // A mapped file may have been overwritten meanwhile.
  if (points_.size() * kLeastBytesForEachPoint <= file_.size() && fingerprint(file_) == content_)
    store_->remember(content_, known_mcus_, std::span(points_).subspan(first_new_point_));
}

}  // namespace fastread::huffman
