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


def noted(error: Exception, function: str, place: str) -> Exception:
    """Returns what to raise for an exception from the user's function, which ran on `place`."""
    if isinstance(error, StopIteration):  # A `for` loop would take it for the end of the data.
        other = RuntimeError(f"{function} raised StopIteration on {place}")
        other.__cause__ = error
        return other
    note = f"in {function}, on {place}"
    if hasattr(error, "add_note"):
        error.add_note(note)
    else:  # Python 3.10.
        error.args = (*error.args, note)
    return error
