"""Where a loader stands, and where its loops have got to."""

import itertools
import os
import threading
import weakref
from collections.abc import Iterator

from fastread._state import Position

ticks = itertools.count()
"""Orders the deliveries of all loops."""

# One for all cursors, so that a fork can wait for it. A child would never get a lock that is held.
_lock = threading.RLock()
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)


class Progress:
    """What one loop has delivered."""

    def __init__(self, start: Position) -> None:
        self.start = start
        self.mark = next(ticks), start[:2]
        """When it last delivered, and the epoch and row after that. One store sets both."""

    def position(self) -> Position:
        """Returns where a loop would go on with what this one has not delivered."""
        epoch, row = self.mark[1]
        return Position(epoch, row, self.start.epochs_done + epoch - self.start.epoch)

    def unread(self) -> Position:
        """Returns the start of the first epoch that this loop has not read from."""
        epoch, row = self.mark[1]
        return self.start if (epoch, row) == self.start[:2] else Position(epoch + (row > 0))


class Cursor:
    """Follows the loops that have begun since the loader was last moved."""

    def __init__(self, moved_to: Position | None = None, step: int | None = None) -> None:
        self.moved_to = moved_to
        """Where the loader was moved to, or `None` if it never was."""
        self.start = moved_to or Position()
        """Where the latest loop began, or the first will."""
        self.step = step
        """What `start` was made from, if `set_step` made it."""
        self._loops: list[tuple[Progress, weakref.ref[object]]] = []
        self._at_rest = Progress(self.start)

    def upcoming(self) -> Position:
        """Returns where the next loop starts."""
        return max(progress.unread() for progress in self._all())

    def latest(self) -> Progress:
        """Returns the progress of the loop that began or delivered last."""
        return max(self._all(), key=lambda progress: progress.mark)

    def others(self, progress: Progress) -> list[Progress]:
        """Returns that of every other loop."""
        return [each for each, _ in self._loops if each is not progress]

    def announce(self) -> None:
        """Notes that a loop is about to begin, so that a state is that of its start."""
        with _lock:
            if (upcoming := self.upcoming()) != self.start:
                self.start, self.step = upcoming, None
            self._at_rest = Progress(self.start)
            self._loops = [entry for entry in self._loops if entry[1]() is not None]

    def begin(self, loop: object) -> Progress:
        """Returns the progress of a loop that starts now."""
        with _lock:
            self.announce()
            progress = Progress(self.start)
            self._loops.append((progress, weakref.ref(loop)))
            return progress

    def _all(self) -> Iterator[Progress]:
        return itertools.chain([self._at_rest], (progress for progress, _ in self._loops))
