"""Loaders: sources in order, in batches."""

from __future__ import annotations

import os
import secrets
import weakref
from collections.abc import Callable
from typing import Any

from fastread import _native
from fastread._checks import whole_number
from fastread._errors import DataError
from fastread._gpu.loop import GpuLoop, decoders_for
from fastread._iterator import LoopIterator
from fastread._plan import encode_plan
from fastread._source import Source
from fastread._stats import summarize

_MOST_THREADS = 4096


class Loader:
    """Orders and batches a source, on native threads. Iterating it yields NumPy batches.

    The order depends only on the data, these options, the seed and the epoch. Each loop runs
    `epochs` passes, starts at the next epoch, and ends any earlier loop. A batch never spans two
    epochs, and stays valid for as long as it is held.

    Args:
        source: What to read.
        batch_size: Rows in a batch. An epoch's last batch may have fewer.
        shuffle: Whether to permute all rows anew each epoch. Compressed files are streamed
            through a window instead.
        window: Streams plain files too: in random order, several at once, through a window of
            this many rows. That suits slow storage. It needs `shuffle=True`.
        seed: Picks the orders.
        epochs: Passes in one loop, or `None` for no end.
        drop_remainder: Whether to leave out an epoch's last batch if it is short.
        threads: By default, as many as the CPU affinity and cgroup quota allow.
        on_error: What becomes of a bad row. `"raise"` raises `DataError` at its batch. `"skip"`
            leaves it out, so batches may be short or missing. `"replace"` puts a good row in its
            place, so shapes and step counts hold. A damaged TFRecord file always raises.
        max_errors: How many of an epoch's rows may be skipped or replaced: a count, a fraction
            (judged from 1,000 rows on, and at the epoch's end), or `None` for no limit.

    >>> source = fr.tfrecords("train.tfrecord", fr.Int64(key="label"))
    >>> with fr.Loader(source, 4, shuffle=True) as loader:
    ...     batches = list(loader)
    >>> [len(batch) for batch in batches], sorted(np.concatenate(batches).tolist())
    ([4, 4, 2], [0, 1, 2, 3, 4, 5, 6, 7, 8, 9])
    """

    def __init__(
        self,
        source: Source,
        batch_size: int,
        *,
        shuffle: bool = False,
        window: int | None = None,
        seed: int = 0,
        epochs: int | None = 1,
        drop_remainder: bool = False,
        threads: int | None = None,
        on_error: str = "raise",
        max_errors: int | float | None = 0.5,
    ) -> None:
        if not isinstance(source, Source):
            raise TypeError(
                f"expected a source, as from fr.tfrecords(paths, features), not {source!r}"
            )
        if window is not None and not shuffle:
            raise ValueError("window is the size of a shuffle window; pass shuffle=True too")
        if on_error not in ("raise", "skip", "replace"):
            raise ValueError(f"on_error must be 'raise', 'skip' or 'replace', not {on_error!r}")
        self._source = source
        self._epochs = None if epochs is None else whole_number("epochs", epochs, 1)
        self._plan: dict[str, Any] = {
            **source._plan,
            **_error_limit(max_errors),
            "on_error": on_error,
            "endless": epochs is None,
            "batch_size": whole_number("batch_size", batch_size, 1),
            "shuffle": bool(shuffle),
            "window": None if window is None else whole_number("window", window, 1),
            "seed": (whole_number("seed", seed, -(2**63), 2**64 - 1) + 2**63) % 2**64 - 2**63,
            "drop_remainder": bool(drop_remainder),
            "threads": None
            if threads is None
            else whole_number("threads", threads, 1, _MOST_THREADS),
        }
        self._epoch = 0
        self._loop: _native.Loop | None = None  # The latest, unless set_epoch has overruled it.
        self._iterator: weakref.ref[LoopIterator] | None = None
        self._decoders = None
        if source._layout.gpu_images:
            self._decoders = decoders_for(source._layout, self.batch_size, self._plan["threads"])
        self._attach()

    @property
    def source(self) -> Source:
        """What is read."""
        return self._source

    @property
    def batch_size(self) -> int:
        """Rows in a full batch."""
        return int(self._plan["batch_size"])

    @property
    def epochs(self) -> int | None:
        """Passes in one loop, or `None` for no end."""
        return self._epochs

    @property
    def epoch(self) -> int:
        """The epoch at which the next loop starts."""
        return self._epoch if self._loop is None else self._loop.unread_epoch()

    @property
    def steps_per_epoch(self) -> int:
        """Batches in one pass. The files are counted first."""
        return self._engine().steps_per_epoch()

    @property
    def errors(self) -> list[DataError]:
        """The latest 100 rows that were skipped or replaced. `stats()` counts them all."""
        return self._engine().errors()

    def __len__(self) -> int:
        if self._epochs is None:
            raise TypeError("a loader with epochs=None has no length; use steps_per_epoch")
        return self.steps_per_epoch * self._epochs

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> LoopIterator:
        return self._begin(self._source._layout.batch)

    def set_epoch(self, epoch: int) -> None:
        """Picks the epoch at which the next loop starts."""
        self._epoch = whole_number("epoch", epoch, 0)
        self._loop = None

    def stats(self) -> dict[str, Any]:
        """Returns what has been delivered so far, where the time went, and the bottleneck.

        The keys are `rows`, `batches`, `bytes` and `errors`; `stage_seconds`, summed over threads;
        `wait_seconds` and `consumer_seconds`, which the consumer spent waiting and working;
        `batches_ahead`, the most in flight at once; `cpu_decoded`, the images for a GPU that the
        CPU had to decode; and `bottleneck`, which is a stage's name, `"consumer"`, or `None`
        before the first batch.
        """
        return summarize(self._engine().stats())

    def close(self) -> None:
        """Ends the current loop and stops the threads. A later loop starts them again."""
        self._end_iterator()
        self._engine().stop()
        if self._decoders is not None:
            self._decoders.clear()

    def __enter__(self) -> Loader:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _begin(self, build: Callable[[list[Any]], Any]) -> LoopIterator:
        self._end_iterator(superseded=True)
        self._loop = _native.Loop(self._engine(), self.epoch, self._epochs)
        iterator = self._iterator_over(self._loop, build)
        self._iterator = weakref.ref(iterator)
        return iterator

    def _iterator_over(self, loop: _native.Loop, build: Callable[[list[Any]], Any]) -> LoopIterator:
        return LoopIterator(
            loop if self._decoders is None else GpuLoop(loop, self._source._layout, self._decoders),
            build,
            warns=self._plan["on_error"] != "raise",
        )

    def _attach(self) -> None:
        self._pid = os.getpid()
        self._id = secrets.randbits(63)
        self._native = _native.Loader(self._id, encode_plan(self._plan), self._source._reader)

    def _engine(self) -> _native.Loader:
        if self._pid != os.getpid():
            self._attach()
        return self._native

    def _end_iterator(self, *, superseded: bool = False) -> None:
        if self._iterator and (iterator := self._iterator()):
            iterator.close(superseded=superseded)


def expect_loader(loader: Any) -> Loader:
    """Returns `loader`, if it is one."""
    if not isinstance(loader, Loader):
        raise TypeError(f"expected a Loader, as from fr.Loader(source, batch_size), not {loader!r}")
    return loader


def _error_limit(max_errors: Any) -> dict[str, Any]:
    if max_errors is None:
        return {}
    if hasattr(max_errors, "__index__"):
        return {"max_errors": whole_number("max_errors", max_errors, 0)}
    if not 0 <= max_errors <= 1:
        raise ValueError(f"max_errors must be an int, or a fraction from 0 to 1: got {max_errors}")
    return {"max_error_share": float(max_errors)}
