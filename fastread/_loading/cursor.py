"""Where a loader stands, and how far its loops have got."""

import os
import threading
import weakref
from collections.abc import Callable
from typing import NamedTuple

from fastread._plan.position import Position
from fastread._stages.iterator import LoopIterator
from fastread._stages.loop_progress import LoopProgress

# All cursors share one lock, so that a fork can wait for it. A lock that is held during a fork
# would stay held in the child.
_lock = threading.RLock()
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)


class _Loop(NamedTuple):
    progress: LoopProgress
    iterator: "weakref.ref[LoopIterator]"
    moves: int  # `Cursor.moves` when the loop began.


class Cursor:
    """A loader's position. Only loops that began after the latest `move_to` advance it."""

    def __init__(self) -> None:
        self.moves = 0
        """How often `move_to` has been called."""
        self.moved_to: Position | None = None
        """The position of the latest `move_to`."""
        self.start = Position()
        """Where the latest loop began, or where the first will begin."""
        self.step: int | None = None
        """The step number of `start`, if `set_step` chose it."""
        self._loops: list[_Loop] = []
        self._before_any_loop = LoopProgress(self.start)

    def move_to(self, position: Position, step: int | None) -> None:
        """Makes the next loop start at `position`. Loops that have begun are not disturbed."""
        with _lock:
            self.moves += 1
            self.moved_to = self.start = position
            self.step = step
            self._before_any_loop = LoopProgress(position)

    def upcoming(self) -> Position:
        """Returns where the next loop starts."""
        return max(progress.unread() for progress in self._progress_since_move())

    def upcoming_step(self) -> int | None:
        """Returns the step number at which the next loop starts, if `set_step` chose it."""
        return self.step if self.upcoming() == self.start else None

    def latest(self) -> LoopProgress:
        """Returns the progress of the loop that began or delivered last."""
        return max(self._progress_since_move(), key=lambda progress: progress.last_delivery)

    def announce_loop(self) -> None:
        """Notes that a loop is about to begin, so that a state saved now is that of its start."""
        with _lock:
            if (upcoming := self.upcoming()) != self.start:
                self.start, self.step = upcoming, None
            self._before_any_loop = LoopProgress(self.start)
            self._loops = [loop for loop in self._loops if loop.iterator() is not None]

    def begin_loop(
        self, iterator: LoopIterator, progress_from: Callable[[Position], LoopProgress]
    ) -> LoopProgress:
        """Returns the progress of a loop that starts now."""
        with _lock:
            self.announce_loop()
            progress = progress_from(self.start)
            self._loops.append(_Loop(progress, weakref.ref(iterator), self.moves))
            return progress

    def has_loop_under_way(self) -> bool:
        """Says whether any loop that advances this cursor may still give a batch."""
        iterators = (loop.iterator() for loop in self._loops_since_move())
        return any(iterator is not None and iterator.is_under_way for iterator in iterators)

    def stop_loops(self, reason: str) -> None:
        """Stops every loop. Reading on from an unfinished one raises an error with `reason`."""
        _stop(list(self._loops), reason)

    def stop_rivals_of(self, progress: LoopProgress, reason: str) -> None:
        """Stops the other loops that advance this cursor."""
        _stop([loop for loop in self._loops_since_move() if loop.progress is not progress], reason)

    def _loops_since_move(self) -> list[_Loop]:
        return [loop for loop in self._loops if loop.moves == self.moves]

    def _progress_since_move(self) -> list[LoopProgress]:
        with _lock:
            return [self._before_any_loop, *(loop.progress for loop in self._loops_since_move())]


def _stop(loops: list[_Loop], reason: str) -> None:
    for loop in loops:
        if (iterator := loop.iterator()) is not None:
            iterator.stop(reason)
