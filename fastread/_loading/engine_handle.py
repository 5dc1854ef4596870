"""A loader's counterpart in the engine."""

import os
import secrets
from typing import Any

from fastread import _native
from fastread._plan import encode_plan


class EngineHandle:
    """Holds a native loader, and makes a new one in a forked child, which has no threads."""

    def __init__(
        self,
        plan: dict[str, Any],
        reader: _native.Reader,
        fallback: _native.Reader | None,
        counted_with: _native.Loader | None = None,
    ) -> None:
        """The new loader adds to the statistics and errors of `counted_with`."""
        # The reader has the sources, the columns and the order already.
        self._options = {**plan, "source": None, "columns": None, "order": None}
        self.learnt: tuple[tuple[int, int], list[int]] | None = None
        """The latest arguments of `learn_counts`, for a forked child and for a pickle."""
        self._readers = reader, fallback
        self._open(counted_with)

    def get(self) -> _native.Loader:
        """Returns this process's native loader."""
        if self._pid != os.getpid():
            self._open()
            if self.learnt is not None:
                self._native.learn_counts(*self.learnt)
        return self._native

    def set_interleave(self, files: int) -> None:
        """Changes how many files the coming loops read in turn, those of datasets included."""
        self._options["interleave"] = files
        self.get().set_interleave(files)
        self.learnt = None

    def learn_counts(self, position: tuple[int, int], counts: list[int]) -> bool:
        """Gives the engine a state's counts. False if they do not fit its epoch and row."""
        if fits := self.get().learn_counts(position, counts):
            self.learnt = position, counts
        return fits

    def _open(self, counted_with: _native.Loader | None = None) -> None:
        self._pid = os.getpid()
        self.id = secrets.randbits(63)
        """The number by which TensorFlow's ops find the native loader."""
        self._native = _native.Loader(
            self.id, encode_plan(self._options), *self._readers, counted_with
        )
