"""The stage that has the user's function make each batch from a list of rows."""

import contextlib
import functools
import os
import threading
import weakref
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, SupportsIndex

import numpy as np

from fastread._base.checks import whole_number
from fastread._base.lazy import lazy
from fastread._base.notes import noted
from fastread._layout.layout import Collate, Layout
from fastread._stages.map_stage import MapStage
from fastread._stages.pool_stage import PoolStage
from fastread._stages.stacking import stack_rows
from fastread._stages.stage import Outputs

_MOST_THREADS = 256

# By process and function. A forked child must not wait for a lock that a lost thread holds.
_locks: weakref.WeakValueDictionary[tuple[int, int], Any] = weakref.WeakValueDictionary()


def plan_collate(function: Any, threads: Any, layout: Layout, mixup: Any) -> Layout:
    """Returns the layout for `Loader`'s `collate` and `collate_threads`, and the plan's `mixup`."""
    threads = whole_number("collate_threads", threads, 1, _MOST_THREADS)
    if function is None:
        if threads != 1:
            raise ValueError("collate_threads is how many threads call collate; pass collate= too")
        return layout
    if not callable(function):
        raise TypeError(f"collate takes a function of (rows, rng), not {function!r}")
    if layout.gpu_images:
        raise ValueError(
            "collate runs on the host, so its source cannot have GPU images; use device='cpu', or "
            "work on whole batches in your own loop"
        )
    mixed = {image["output"] for image in mixup["images"]} if mixup else set()
    return layout.for_collate(Collate(function, threads), whole_outputs=mixed)


class Rows(list[Any]):
    """The list that the function is given. `batch` spares it stacking what is stacked already."""

    def __init__(self, rows: Iterable[Any], make_batch: Callable[[], Any]) -> None:
        super().__init__(rows)
        self._make_batch = make_batch

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        return list, (list(self),)

    @lazy
    def batch(self) -> Any:
        """The rows as the loader would batch them. Except after a map, nothing is copied."""
        return self._make_batch()


class CollateStage(PoolStage):
    """Gives a list that holds the function's result. With one thread, the calls come in order."""

    name = "collate"

    def __init__(self, layout: Layout, map_threads: int) -> None:
        super().__init__()
        assert layout.collate is not None
        self._layout = layout
        self._function, threads = layout.collate
        self.depth = threads + 2
        self._pool = ThreadPoolExecutor(threads, "fastread-collate")
        self._map = MapStage(layout, map_threads) if layout.mapped else None
        self._turn = _lock_of(self._function) if threads == 1 else contextlib.nullcontext()

    def start(self, outputs: Outputs) -> Future[Any]:
        *columns, places, seeds = outputs
        runs = self._map.start_rows([*columns, places]) if self._map else None

        layout = self._layout

        def rows() -> Rows:
            if runs is None:
                return Rows(layout.rows(columns), lambda: layout.batch_of_rows(columns))
            mapped = [row for run in runs for row in run.result()]
            return Rows((row.value for row in mapped), lambda: stack_rows(layout, mapped))

        return self._pool.submit(self._collate, rows, int(seeds[0]), places[0].decode())

    def cancel(self) -> None:
        super().cancel()  # First, so that the function never sees rows that the map has cut short.
        if self._map:
            self._map.cancel()

    def close(self, jobs: list[Future[Any]]) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        if self._map:
            self._map.close([])

    def _collate(self, get_rows: Callable[[], list[Any]], seed: int, place: str) -> Any:
        rows, where = get_rows(), f"the batch that starts with {place}"
        with self._turn:
            if self._cancelled:
                return None
            try:
                batch = self._function(rows, np.random.Generator(np.random.PCG64(seed)))
            except Exception as error:
                raise noted(error, "collate's function", where)  # noqa: B904
        if batch is None:
            raise TypeError(f"collate's function gave None for {where}; it must return the batch")
        return [batch]


def _lock_of(function: Any) -> Any:
    """Returns the lock that all loops share for this function, or for the object that it is of.

    A Hugging Face tokenizer that pads or truncates fails when two threads call it. A training and a
    validation loader often share one, and so do a loop and the abandoned loop before it.
    """
    while isinstance(function, functools.partial):
        function = function.func
    owner = getattr(function, "__self__", function)
    return _locks.setdefault((os.getpid(), id(owner)), threading.Lock())
