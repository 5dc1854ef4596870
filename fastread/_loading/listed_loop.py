"""A loop over `take(fn)`, whose engine cannot know an epoch's rows before the epoch begins."""

import threading
from collections.abc import Callable
from typing import Any

from fastread import _native
from fastread._plan.position import Position

OpenEpoch = Callable[[Position], tuple[_native.Loader, _native.Loop] | None]
"""Starts a loop over the rest of one epoch, in an engine of its own. `None` if no step is left."""


class ListedLoop:
    """Stands in for a native loop, and opens each epoch only when a batch of it is asked for."""

    def __init__(
        self, engine: _native.Loader, open_epoch: OpenEpoch, start: Position, epochs: int | None
    ) -> None:
        self._open_epoch = open_epoch
        self._at = start
        self._end_epoch = None if epochs is None else start.epoch + epochs
        self._open: tuple[_native.Loader, _native.Loop] | None = None
        self._closed = False
        self._turn = threading.RLock()
        # This loop is never read. Its engine has the counters that all epochs share.
        counters = _native.Loop(engine, (0, 0), 0)
        self.take_warnings = counters.take_warnings
        self.add_wait, self.add_cpu_decoded = counters.add_wait, counters.add_cpu_decoded

    def next(self) -> list[Any] | None:
        return self._first_outputs(_native.Loop.next)

    def take_ahead(self, skipped: int, /) -> list[Any] | None:
        if not skipped:
            return self._first_outputs(lambda loop: loop.take_ahead(0))
        return None if (opened := self._open) is None else opened[1].take_ahead(skipped)

    def remake_front(self) -> tuple[list[Any] | None, bool]:
        return (None, False) if (opened := self._open) is None else opened[1].remake_front()

    def delivered(self) -> tuple[int, int]:
        return self._at[:2] if (opened := self._open) is None else opened[1].delivered()

    def close(self, keep_prefetched: bool) -> None:
        """Nothing is kept, since whatever was prefetched is of this epoch's list."""
        self._closed = True
        self._stop()

    def _stop(self) -> None:
        if (opened := self._open) is not None:
            opened[1].close(keep_prefetched=False)
            opened[0].stop()

    def _first_outputs(self, read: Callable[[_native.Loop], list[Any] | None]) -> list[Any] | None:
        with self._turn:
            while not self._closed and self._at.epoch != self._end_epoch:
                self._open = self._open or self._open_epoch(self._at)
                if self._open and not self._closed and (outputs := read(self._open[1])) is not None:
                    return outputs
                self._stop()
                if not self._closed:
                    self._at = Position(self._at.epoch + 1, 0, self._at.epochs_done + 1)
                    self._open = None
            return None
