"""Reading through the engine and DALI together."""

import threading
import time
import warnings
from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastread import _native
from fastread._gpu.array import GpuArray
from fastread._gpu.decoder import DEPTH, DaliError, Decoder, Decoders
from fastread._layout import Layout

# One pipeline leaves the GPU's decoders idle while it parses a batch and copies it over.
PIPELINES = 2


def decoders_for(layout: Layout, batch_size: int, threads: int | None) -> Decoders:
    """Returns a pool that shares `threads` among the pipelines of a loop."""
    return Decoders(
        layout.gpu_images, batch_size, -(-(threads or _native.usable_cpus()) // PIPELINES)
    )


class GpuLoop:
    """A native loop whose next few batches are always being decoded.

    The engine counts a batch as delivered only once its pixels are here. So errors, epochs and
    statistics are as they are on the CPU.
    """

    def __init__(self, loop: _native.Loop, layout: Layout, decoders: Decoders) -> None:
        decoders.check()
        self._loop = loop
        self._layout = layout
        self._decoders = decoders
        self._own: deque[Decoder] = deque()  # The next to be given a batch comes first.
        self._busy: deque[Decoder] = deque()  # For each batch that has begun.
        self._turn = threading.RLock()
        self.take_warnings = loop.take_warnings

    def next(self) -> list[Any] | None:
        """Returns the engine's outputs with the images in their places, or `None` at the end."""
        with self._turn:
            failure = None
            # After a failure the front batch goes alone, so that another would surely be its own.
            while self._start_more(most=1 if failure else None):
                try:
                    arrays = self._finish_front()
                except DaliError as error:
                    if failure is not None:
                        raise
                    # DALI does not say which image it was. Our decoder does, and obeys on_error.
                    failure = str(error)
                    self._drop_busy()
                    if not self._loop.decode_front_on_cpu():
                        _warn_of_fallback(failure)
                    continue
                self._start_more(finished=1)
                outputs = self._loop.next()
                return None if outputs is None else self._layout.with_gpu_images(outputs, arrays)
            self._drop_busy()
            return None

    def close(self, hand_on: bool) -> None:
        """Ends the loop, and waits for the batches that DALI has begun."""
        self._loop.close(hand_on=hand_on)
        with self._turn:
            self._drop_busy()

    def _start_more(self, finished: int = 0, most: int | None = None) -> bool:
        while len(self._busy) < (most or PIPELINES * DEPTH):
            work = self._loop.look_ahead(finished + len(self._busy))
            if work is None:
                break
            decoder = self._own.popleft() if len(self._own) == PIPELINES else self._decoders.take()
            self._own.append(decoder)
            self._busy.append(decoder)
            decoder.start(work)
        return bool(self._busy)

    def _finish_front(self) -> list[GpuArray]:
        start = time.perf_counter_ns()
        arrays = self._busy.popleft().finish()
        self._loop.add_wait("gpu", time.perf_counter_ns() - start)
        return arrays

    def _drop_busy(self) -> None:
        self._busy.clear()
        while self._own:
            self._decoders.give_back(self._own.pop())


def gather(
    reader: _native.Reader, layout: Layout, decoders: Decoders, rows: NDArray[np.uint64]
) -> list[Any]:
    """Returns the engine's outputs for these rows, with the images in their places."""
    threads = _native.usable_cpus()
    outputs, work = reader.gather(rows, threads, False)
    if not rows.size:  # DALI takes no empty batch.
        leaves = [leaf for leaf in layout.leaves if leaf.gpu_image]
        empty = [np.empty((0, *(side or 0 for side in leaf.cell)), leaf.dtype) for leaf in leaves]
        return layout.with_gpu_images(outputs, empty)
    try:
        return layout.with_gpu_images(outputs, decoders.decode(work))
    except DaliError as error:
        failure = str(error)
    outputs, work = reader.gather(rows, threads, True)
    _warn_of_fallback(failure)
    return layout.with_gpu_images(outputs, decoders.decode(work))


def _warn_of_fallback(failure: str) -> None:
    warnings.warn(
        f"a batch with no bad image was decoded on the CPU, because {failure}",
        RuntimeWarning,
        stacklevel=4,
    )
