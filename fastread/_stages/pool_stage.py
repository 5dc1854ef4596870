"""The base of the stages that run the user's Python functions on background threads."""

from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any

from fastread._stages.stage import Remake


class PoolStage:
    """Waits for jobs that are futures, in a way that `cancel` can interrupt."""

    def __init__(self) -> None:
        self._cancelled = False
        self._wakeups: SimpleQueue[object] = SimpleQueue()  # From a finished job, or from `cancel`.

    def finish(self, job: Future[Any], remake: Remake) -> Any:
        if not self._cancelled:
            job.add_done_callback(self._wakeups.put)
            self._wakeups.get()
        return None if self._cancelled else job.result()

    def cancel(self) -> None:
        """Each thread stops after the call that it is in.

        `finish` returns at once, since the function may be stuck, or may be the caller.
        """
        self._cancelled = True
        self._wakeups.put(None)
