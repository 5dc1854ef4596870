"""The Python iterator over one native loop."""

from __future__ import annotations

import copy
import os
import threading
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

from fastread import _native
from fastread._errors import DataError, DataWarning
from fastread._gpu.pool import Decoders
from fastread._layout.layout import Layout
from fastread._stages.collate_stage import CollateStage
from fastread._stages.gpu_stage import GpuStage
from fastread._stages.loop_progress import LoopProgress
from fastread._stages.map_stage import MapStage
from fastread._stages.stage import EngineLoop, Stage, StagedLoop


class Begun(NamedTuple):
    """A loop that has not been read yet, with what its stage needs."""

    loop: EngineLoop
    progress: LoopProgress
    layout: Layout
    decoders: Decoders | None
    threads: int | None


Begin = Callable[["LoopIterator"], Begun]
Build = Callable[[Layout, Any], Any]
"""Makes a batch of the engine's outputs. A loop keeps its layout if the loader's source changes."""
MakeStage = Callable[[Layout], Stage]


class LoopIterator:
    """Yields the batches of one loop, which begins at the first read.

    After an error, every later read raises too, so that no error looks like the end of the data.
    """

    def __init__(self, begin: Begin, build: Build, stage: MakeStage | None = None) -> None:
        """`stage` is used if the loop needs no other."""
        self._loop: EngineLoop | StagedLoop | None = None
        self._pid = os.getpid()
        self._begin: Begin | None = begin
        self._beginning = threading.Lock()
        self._build, self._stage = build, stage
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
                batch = self._build(self._layout, outputs)
                # Last, so that a batch that an interrupt keeps from the caller is not counted.
                self.progress.record_batch(self._native.delivered())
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
            if self.is_under_way:
                self._error = RuntimeError(f"this loop cannot go on, because {reason}")
            self._loop.close(keep_prefetched=True)

    def __del__(self, getpid: Callable[[], int] = os.getpid) -> None:
        # `getpid` is bound early because this module's names may be gone at exit.
        if self._loop is not None and self._pid == getpid():
            self._loop.close(keep_prefetched=True)

    @property
    def is_under_way(self) -> bool:
        """Whether it may still give a batch."""
        return self._error is None and not self._finished

    def _start(self) -> EngineLoop | StagedLoop:
        with self._beginning:
            if self._loop is None:
                assert self._begin is not None
                begun = self._begin(self)
                self._native, self.progress, self._layout = begun[:3]
                self._loop = _with_stage(begun, self._stage)
                self._begin = None  # So that this iterator does not keep the loader alive.
            return self._loop


def _with_stage(begun: Begun, optional: MakeStage | None) -> EngineLoop | StagedLoop:
    loop, _, layout, decoders, threads = begun
    if decoders is not None:
        return StagedLoop(loop, GpuStage(layout, decoders, loop.add_cpu_decoded))
    if not (layout.collate or layout.mapped):
        return loop if optional is None else StagedLoop(loop, optional(layout))
    stage = CollateStage if layout.collate else MapStage
    return StagedLoop(loop, stage(layout, threads or _native.usable_cpus()))
