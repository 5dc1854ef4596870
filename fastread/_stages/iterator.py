"""The Python iterator over one native loop."""

from __future__ import annotations

import copy
import os
import threading
import warnings
from collections.abc import Callable
from typing import Any

from fastread import _native
from fastread._errors import DataError, DataWarning
from fastread._gpu.decoder import Decoders
from fastread._layout.layout import Layout
from fastread._stages.collate_stage import CollateStage
from fastread._stages.gpu_stage import GpuStage
from fastread._stages.loop_progress import LoopProgress
from fastread._stages.map_stage import MapStage
from fastread._stages.stage import StagedLoop

Begin = Callable[["LoopIterator"], tuple[_native.Loop, LoopProgress]]


class LoopIterator:
    """Yields the batches of one loop, which begins at the first read.

    After an error, every later read raises too, so that no error looks like the end of the data.
    """

    def __init__(
        self,
        begin: Begin,
        layout: Layout,
        build: Callable[[Any], Any],
        *,
        decoders: Decoders | None,
        threads: int | None,
    ) -> None:
        self._loop: _native.Loop | StagedLoop | None = None
        self._pid = os.getpid()
        self._begin: Begin | None = begin
        self._beginning = threading.Lock()
        self._layout, self._decoders, self._threads = layout, decoders, threads
        self._build = build
        self._error: Exception | None = None
        self._finished = False
        self.progress: LoopProgress | None = None

    def __iter__(self) -> LoopIterator:
        return self

    def __next__(self) -> Any:
        if self._pid != os.getpid():
            raise RuntimeError("this iterator was made before a fork; loop over the loader anew")
        if self._error is not None:
            raise copy.copy(self._error)
        loop = self._loop or self._start()
        assert self.progress is not None
        try:
            outputs = loop.next()
            for message in loop.take_warnings():
                warnings.warn(message, DataWarning, stacklevel=2)
            if outputs is not None:
                batch = self._build(outputs)
                # Last, so that a batch that an interrupt keeps from the caller is not counted.
                self.progress.record_delivery(self._native.delivered())
                return batch
        except BaseException as error:
            # A copy has no traceback, which would keep this iterator and its loader alive.
            stopped = RuntimeError(f"this loop was stopped by {error!r}; begin another")
            self._error = copy.copy(error) if isinstance(error, DataError) else stopped
            loop.close(keep_prefetched=False)
            raise
        if self._error is not None:  # Set by another thread, while this one waited.
            raise copy.copy(self._error)
        if not self._finished:
            self._finished = True
            self.progress.record_delivery(self._native.delivered())
        raise StopIteration

    def stop(self, reason: str) -> None:
        """Ends a loop that has begun. Unless it had finished, reading on raises RuntimeError."""
        if self._loop is not None and self._pid == os.getpid():
            if self._error is None and not self._finished:
                self._error = RuntimeError(f"this loop cannot go on, because {reason}")
            self._loop.close(keep_prefetched=True)

    def __del__(self, getpid: Callable[[], int] = os.getpid) -> None:
        # `getpid` is bound early because this module's names may be gone at exit.
        if self._loop is not None and self._pid == getpid():
            self._loop.close(keep_prefetched=True)

    def _start(self) -> _native.Loop | StagedLoop:
        with self._beginning:
            if self._loop is None:
                assert self._begin is not None
                self._native, self.progress = self._begin(self)
                self._loop = self._with_stage(self._native)
                self._begin = None  # So that this iterator does not keep the loader alive.
            return self._loop

    def _with_stage(self, loop: _native.Loop) -> _native.Loop | StagedLoop:
        if self._decoders is not None:
            return StagedLoop(loop, GpuStage(self._layout, self._decoders, loop.add_cpu_decoded))
        if not (self._layout.collate or self._layout.mapped):
            return loop
        stage = CollateStage if self._layout.collate else MapStage
        return StagedLoop(loop, stage(self._layout, self._threads or _native.usable_cpus()))
