#include "order/passes.h"

#include <deque>
#include <map>
#include <mutex>
#include <stdexcept>
#include <utility>

#include "base/fork.h"

namespace fastread {
namespace {

// Endless passes start this many epochs apart. Their order depends on it, so it never changes.
constexpr uint64_t kEpochsBetweenEndlessPasses = 1 << 20;
constexpr size_t kMostTokens = 64;

struct PassCursor {
  PassStart next;
  Position loader_at = next.position;  // Where the loader was last moved to.
  bool moved = false;  // Whether the loader has moved since its latest dataset was built.
  bool read = false;
  bool ended = false;
  std::deque<std::pair<uint64_t, PassStart>> tokens = {};
};

// Guarded by global_mutex(), and never destroyed: TensorFlow's threads may still run at exit.
std::map<int64_t, PassCursor>& pass_cursors() {
  static auto* const cursors = new std::map<int64_t, PassCursor>();
  return *cursors;
}

PassCursor& pass_cursor(int64_t loader, PassStart first) {
  return pass_cursors().try_emplace(loader, PassCursor{first}).first->second;
}

void expect_not_ended(const PassCursor& cursor) {
  if (!cursor.ended) return;
  throw std::invalid_argument(
      "set_source has given the loader another source, but a tf.data.Dataset keeps the source and "
      "shapes that it was built with; build the dataset again, or in Keras call fit again");
}

}  // namespace

void note_dataset(int64_t loader, PassStart start) {
  const std::scoped_lock lock(global_mutex());
  PassCursor& cursor = pass_cursor(loader, start);
  if (cursor.next.position < start.position) cursor.next = start;
  cursor.moved = false;
}

void move_passes(int64_t loader, PassStart start) {
  const std::scoped_lock lock(global_mutex());
  const auto found = pass_cursors().find(loader);
  if (found != pass_cursors().end()) found->second = {.next = start, .moved = true};
}

void end_passes(int64_t loader) {
  const std::scoped_lock lock(global_mutex());
  const auto found = pass_cursors().find(loader);
  if (found != pass_cursors().end()) found->second.ended = true;
}

void expect_more_passes(int64_t loader) {
  const std::scoped_lock lock(global_mutex());
  const auto found = pass_cursors().find(loader);
  if (found != pass_cursors().end()) expect_not_ended(found->second);
}

PassStart next_pass(int64_t loader) {
  const std::scoped_lock lock(global_mutex());
  return pass_cursor(loader, {}).next;
}

void set_next_pass(int64_t loader, PassStart start) {
  const std::scoped_lock lock(global_mutex());
  pass_cursor(loader, start).next = start;
}

PassStart begin_pass(int64_t loader, PassStart built_at, std::optional<uint64_t> epochs,
                     std::optional<uint64_t> token) {
  const std::scoped_lock lock(global_mutex());
  PassCursor& cursor = pass_cursor(loader, built_at);
  expect_not_ended(cursor);
  cursor.read = true;
  for (const auto& [known, start] : cursor.tokens) {
    if (known == token) return start;
  }
  const PassStart start = cursor.next;
  const auto [epoch, row] = start.position;
  // Endless passes keep their row, so that a resumed job makes the same passes as the first did.
  cursor.next = {epochs ? Position{epoch + *epochs - std::min(*epochs, start.epochs_done), 0}
                        : Position{epoch + kEpochsBetweenEndlessPasses, row}};
  if (token) cursor.tokens.emplace_back(*token, start);
  if (cursor.tokens.size() > kMostTokens) cursor.tokens.pop_front();
  return start;
}

void expect_whole_pass(PassStart start) {
  if (start.position.row == 0 && start.epochs_done == 0) return;
  throw std::invalid_argument(
      "the loader was moved into a loop after this dataset of unknown length was built; build the "
      "dataset after load_state_dict or set_step");
}

void note_fixed_pass(int64_t loader, Position built_at) {
  const std::scoped_lock lock(global_mutex());
  const auto found = pass_cursors().find(loader);
  if (found == pass_cursors().end()) return;
  expect_not_ended(found->second);
  if (found->second.moved && found->second.loader_at != built_at) {
    throw std::invalid_argument(
        "the loader was moved, but a dataset with reshuffle_each_iteration=False starts where it "
        "was built; build the dataset after load_state_dict, set_step or set_epoch");
  }
  found->second.read = true;
}

bool datasets_have_read(int64_t loader, bool forget) {
  const std::scoped_lock lock(global_mutex());
  const auto found = pass_cursors().find(loader);
  if (found == pass_cursors().end()) return false;
  return std::exchange(found->second.read, found->second.read && !forget);
}

}  // namespace fastread
