// Where each pass over a loader's TensorFlow datasets starts. A pass is one iterator's run.
//
// TensorFlow prefetches, and never says how far its consumer has got. So datasets do not move their
// loader, and share a cursor of their own instead. The cursor is kept under the loader's id for as
// long as the process lives, since a SavedModel makes its loader anew for each iterator. Any thread
// may call these functions.
#pragma once

#include <optional>

#include "order/schedule.h"

namespace fastread {

struct PassStart {
  Position position;
  uint64_t epochs_done = 0;  // How many of the pass's epochs lie before `position`.
};

// Notes that a dataset is being built while the loader stands at `start`. The cursor moves forward
// to there, but never back.
void note_dataset(int64_t loader, PassStart start);
// Notes that the user has moved the loader, so that the next pass starts at `start`.
void move_passes(int64_t loader, PassStart start);

// Notes that the loader has another source now. Its datasets have the old one, so from now on
// expect_more_passes(), begin_pass() and note_fixed_pass() throw std::invalid_argument.
void end_passes(int64_t loader);
void expect_more_passes(int64_t loader);

// Read and set the cursor of a loader that has a dataset, without moving the loader.
PassStart next_pass(int64_t loader);
void set_next_pass(int64_t loader, PassStart start);

// Claims the next pass, of that many epochs or with no end. In a process that has no such loader,
// the first pass starts at `built_at`. Calls with the same `token` get the same pass.
PassStart begin_pass(int64_t loader, PassStart built_at, std::optional<uint64_t> epochs,
                     std::optional<uint64_t> token);

// Throws std::invalid_argument if the pass starts part-way through a loop, which a dataset of
// unknown length cannot do.
void expect_whole_pass(PassStart start);

// Notes a read from a dataset whose passes all start at `built_at`. Throws std::invalid_argument if
// the loader has been moved since its latest dataset was built.
void note_fixed_pass(int64_t loader, Position built_at);

// Whether a dataset has read since the loader was last moved, and since the last call with
// `forget`.
bool datasets_have_read(int64_t loader, bool forget);

}  // namespace fastread
