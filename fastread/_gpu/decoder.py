"""DALI pipelines that take batches in turn, and a pool of them."""

import contextlib
import ctypes
import os
import weakref
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastread._gpu.array import GpuArray
from fastread._gpu.requirements import device_number
from fastread._image import Image

GpuWork = list[tuple[list[NDArray[np.uint8]], NDArray[np.float32]]]
"""For each GPU image, its files and how to frame them."""


DEPTH = 2
"""Batches that one decoder works on at once."""


class DaliError(RuntimeError):
    """DALI could not decode a batch."""


class Decoder:
    """A pipeline for each GPU image of a source. After a `failure` it is of no more use."""

    def __init__(self, images: Sequence[Image], most_rows: int, threads: int) -> None:
        devices = [device_number(image.device) for image in images]
        from nvidia.dali import Pipeline, tensors

        from fastread._gpu.graph import define

        self._as_batch = tensors.TensorListCPU.from_dlpack_list
        self._images = images
        self._pipelines = []
        for image, device in zip(images, devices, strict=True):
            pipeline = Pipeline(most_rows, threads, device, prefetch_queue_depth=DEPTH)
            _pipelines.add(pipeline)
            with pipeline:
                pipeline.set_outputs(define(image, on_gpu=device is not None))
            pipeline.build()
            self._pipelines.append(pipeline)
        # After the pipelines, so that they are dropped first: DALI reads this memory in place.
        self._work: deque[GpuWork] = deque()
        self._used = False
        self._copies = 0
        self.failure: str | None = None

    def start(self, work: GpuWork) -> None:
        """Begins to decode, on DALI's threads."""
        self._work.append(work)
        # DALI's first run fills its whole queue, so the first batch is given to it that often.
        times = 1 if self._used else DEPTH
        self._used, self._copies = True, self._copies + times - 1
        with self._noting_failure():
            for pipeline, (files, framings) in zip(self._pipelines, work, strict=True):
                for _ in range(times):
                    pipeline.feed_input("files", self._as_batch(files))
                    pipeline.feed_input("framings", framings)
                pipeline.schedule_run()

    def finish(self) -> list[GpuArray]:
        """Waits until the GPU has written all the pixels of the oldest batch."""
        with self._noting_failure():
            for _ in range(0 if self.failure else 1 + self._copies):
                batches = [pipeline.outputs()[0] for pipeline in self._pipelines]
        if self.failure:
            raise DaliError(self.failure)
        self._copies = 0
        self._work.popleft()
        return [
            GpuArray(batch.as_tensor(), image.dtype, batch)
            for batch, image in zip(batches, self._images, strict=True)
        ]

    def drain(self) -> None:
        """Waits for the batches that have begun, and drops them."""
        with contextlib.suppress(DaliError):
            while self._work:
                self.finish()

    @contextlib.contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except (RuntimeError, ValueError, IndexError) as error:
            self.failure = self.failure or f"DALI could not decode a batch: {error}"
        except BaseException:
            self.failure = "DALI was interrupted"
            raise


class Decoders:
    """Keeps idle decoders from one loop to the next, since they are slow to build."""

    def __init__(self, images: Sequence[Image], most_rows: int, threads: int) -> None:
        self.most_rows = most_rows
        self._images = images
        self._threads = threads
        self._idle: list[Decoder] = []
        self._pid = os.getpid()

    def check(self) -> None:
        """Raises if DALI, the driver or a GPU is missing."""
        for image in self._images:
            device_number(image.device)

    def take(self) -> Decoder:
        """Returns a decoder for the caller alone."""
        if self._pid != os.getpid():
            self._pid, self._idle = os.getpid(), []
        try:
            return self._idle.pop()
        except IndexError:
            return Decoder(self._images, self.most_rows, self._threads)

    def give_back(self, decoder: Decoder) -> None:
        """Keeps it, unless it has failed."""
        decoder.drain()
        if not decoder.failure:
            self._idle.append(decoder)

    def decode(self, work: GpuWork) -> list[GpuArray]:
        """Decodes one batch, and waits for it."""
        decoder = self.take()
        decoder.start(work)
        arrays = decoder.finish()
        self.give_back(decoder)
        return arrays

    def clear(self) -> None:
        """Stops the idle decoders' threads, and frees their memory."""
        self._idle = []


_pipelines: weakref.WeakSet[Any] = weakref.WeakSet()


def _abandon_pipelines() -> None:
    """A forked child has none of their threads, and would wait for ever to join them."""
    for pipeline in _pipelines:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(pipeline._pipe))
        pipeline._pipe = None


os.register_at_fork(after_in_child=_abandon_pipelines)
