"""The Stage seam: work on a batch after the engine has assembled it, such as a map or the GPU."""

import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any, Protocol

Outputs = list[Any]
"""The engine's arrays for one batch."""

Remake = Callable[[], tuple[Outputs | None, bool]]
"""Has the engine make a batch again, with its fallback reader.

It returns the new outputs, or `None` if every row is now skipped; and whether a row proved bad.
"""


class EngineLoop(Protocol):
    """A native loop, or what stands in for one. cpp/loader/loop.h describes the methods."""

    def next(self) -> Outputs | None: ...
    def take_ahead(self, skipped: int, /) -> Outputs | None: ...
    def remake_front(self) -> tuple[Outputs | None, bool]: ...
    def delivered(self) -> tuple[int, int]: ...
    def take_warnings(self) -> list[str]: ...
    def add_wait(self, stage: str, ns: int, /) -> None: ...
    def add_cpu_decoded(self, images: int, /) -> None: ...
    def close(self, keep_prefetched: bool) -> None: ...


class Stage(Protocol):
    """Works on the batches of one loop, several at once. One thread at a time calls it."""

    name: str
    """The key in `stats()["stage_seconds"]` under which waits for this stage are counted."""
    depth: int
    """How many batches to keep started."""

    def start(self, outputs: Outputs) -> Any:
        """Begins work on a batch in the background, and returns a job for `finish`."""

    def finish(self, job: Any, remake: Remake) -> Any:
        """Waits for the job, and returns its batch. `None` means that there is no batch."""

    def cancel(self) -> None:
        """Asks the started jobs to end early. Any thread may call this at any time."""

    def close(self, jobs: list[Any]) -> None:
        """Frees the stage's threads, and the jobs that will never be finished."""


class StagedLoop:
    """A native loop whose next few batches are always going through a stage.

    The engine counts a batch as delivered only once the stage has finished it. So errors, epochs,
    statistics and saved states are the same as with no stage.
    """

    def __init__(self, loop: EngineLoop, stage: Stage) -> None:
        self._loop, self._stage = loop, stage
        self._jobs: deque[Any] = deque()
        self._taken = 0  # Batches whose outputs have been taken, and which are not yet delivered.
        self._lock = threading.RLock()
        self.take_warnings = loop.take_warnings

    def next(self) -> Any:
        """Returns the next batch, or `None` at the end."""
        with self._lock:
            if self._taken:
                # Asking the engine ends the consumer's time, which must leave out the wait below.
                self._loop.take_ahead(0)
            while self._start_jobs():
                began = time.perf_counter_ns()
                batch = self._stage.finish(self._jobs.popleft(), self._loop.remake_front)
                self._loop.add_wait(self._stage.name, time.perf_counter_ns() - began)
                if batch is not None:
                    self._start_jobs()  # So that the stage is full while the consumer works.
                    batch = None if self._loop.next() is None else batch
                self._taken -= 1
                if batch is not None:
                    return batch
            self.close(keep_prefetched=True)
            return None

    def close(self, keep_prefetched: bool) -> None:
        """Ends the loop. Another thread's `next` then returns `None`."""
        idle = self._lock.acquire(blocking=False)
        # A batch whose outputs have been taken is of no use to the next loop.
        self._loop.close(keep_prefetched=keep_prefetched and idle and not self._taken)
        if idle:
            self._lock.release()
        # With the loop still open, `next` would mistake a cancelled job for a skipped batch.
        self._stage.cancel()
        with self._lock:
            jobs = list(self._jobs)
            self._jobs.clear()
            self._stage.close(jobs)

    def _start_jobs(self) -> bool:
        """Starts jobs up to the stage's depth, and says whether there is any."""
        while len(self._jobs) < self._stage.depth:
            outputs = self._loop.take_ahead(self._taken)
            if outputs is None:
                break
            self._taken += 1
            self._jobs.append(self._stage.start(outputs))
        return bool(self._jobs)
