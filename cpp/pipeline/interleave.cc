#include "pipeline/interleave.h"

namespace fastread {

bool Interleave::next(HeldRecord& out) {
  for (; !started_; started_ = lanes_.size() == std::min(width_, context_.feed.files.size())) {
    lanes_.push_back(take_lane());
  }
  while (!lanes_.empty()) {
    if (turn_ >= lanes_.size()) turn_ = 0;
    std::shared_ptr<Lane>& lane = lanes_[turn_];
    if (lane->next(out)) {
      ++turn_;
      return true;
    }
    sleep_ns_ += lane->take_sleep_ns();
    lane = take_lane();
    if (!lane) lanes_.erase(lanes_.begin() + static_cast<ptrdiff_t>(turn_));
  }
  ++epoch_;
  turn_ = 0;
  started_ = false;
  return false;
}

uint64_t Interleave::take_sleep_ns() {
  for (const auto& lane : lanes_) sleep_ns_ += lane->take_sleep_ns();
  return std::exchange(sleep_ns_, 0);
}

std::shared_ptr<Lane> Interleave::take_lane() {
  const LoaderOptions& options = context_.feed.options;
  const size_t files = context_.feed.files.size();
  while (waiting_.size() < std::min(kFilesAhead, files + 1)) {
    const auto [epoch, position] = next_file_;
    const Permutation order(files, key_for(options.seed, epoch, Draw::kFileOrder));
    auto lane = std::make_shared<Lane>(context_, options.shuffle ? order(position) : position);
    lane->start();
    waiting_.emplace_back(epoch, std::move(lane));
    next_file_ = position + 1 < files ? Position{epoch, position + 1} : Position{epoch + 1, 0};
  }
  if (waiting_.front().first != epoch_) return nullptr;
  std::shared_ptr<Lane> lane = std::move(waiting_.front().second);
  waiting_.pop_front();
  return lane;
}

}  // namespace fastread
