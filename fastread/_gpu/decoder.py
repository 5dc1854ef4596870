"""DALI pipelines that are fed batch by batch."""

import contextlib
import ctypes
import math
import os
import re
import weakref
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from fastread import _native
from fastread._features.image import Image
from fastread._gpu.array import GpuArray, array_of
from fastread._gpu.work import Work

QUEUED_BATCHES = 2
"""How many a pipeline holds, so that it parses one while it decodes and resizes the other."""

_OUT_OF_MEMORY = re.compile(r"Can't allocate \d+ bytes|out of memory|CUDA allocation failed")


class DaliError(RuntimeError):
    """DALI could not decode a batch."""


def can_use_regions(image: Image) -> bool:
    """Says whether DALI may decode only the part of each JPEG that is needed."""
    # With smooth chroma, nvJPEG before 13.2 declines regions, and DALI's CPU decoder takes over.
    return image.crop not in (None, "pad") and (image.copies or 1) == 1 and not image.smooth_chroma


class Setup(NamedTuple):
    """All that a decoder is built from."""

    images: tuple[Image, ...]
    most_rows: int
    threads: int
    mixes: bool
    regions: bool
    """Whether the images that can use regions do so."""
    gpus: tuple[int | None, ...]
    """Each image's, or `None` for DALI's CPU back end."""

    def uses_regions(self, image: Image) -> bool:
        """Says whether DALI decodes only the needed part of this image's JPEGs."""
        return self.regions and can_use_regions(image)

    def gpu_bytes(self, work: Work) -> int:
        """Estimates the most GPU memory that the work takes at one time."""
        return work.gpu_bytes(regions=self.uses_regions(work.image), mixes=self.mixes)


class Decoder:
    """A DALI pipeline for each GPU image of a source. It cannot be used after it has raised."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self._pipelines: list[Any] = []
        # After the pipelines, so that they are dropped first: DALI reads this memory in place.
        self._queued: deque[Sequence[Work]] = deque()
        with _as_our_errors():
            for image, gpu in zip(setup.images, setup.gpus, strict=True):
                self._pipelines.append(_started_pipeline(setup, image, gpu))

    def start(self, batch: Sequence[Work]) -> None:
        """Begins to decode, on DALI's threads."""
        self._queued.append(batch)
        with _as_our_errors():
            for pipeline, work in zip(self._pipelines, batch, strict=True):
                _feed(pipeline, work)
                pipeline.schedule_run()

    def finish(self) -> list[GpuArray]:
        """Waits until the GPU has written all the pixels of the oldest batch."""
        with _as_our_errors():
            tensors = [pipeline.outputs()[0].as_tensor() for pipeline in self._pipelines]
        each = zip(tensors, self._queued.popleft(), self.setup.gpus, strict=True)
        return [array_of(tensor, work.shape, work.image.dtype, gpu) for tensor, work, gpu in each]


def _started_pipeline(setup: Setup, image: Image, gpu: int | None) -> Any:
    from nvidia.dali import Pipeline

    from fastread._gpu.graph import Graph

    samples = setup.most_rows * math.prod(image._clip_dimensions)
    pipeline = Pipeline(samples, setup.threads, gpu, prefetch_queue_depth=QUEUED_BATCHES)
    _pipelines.add(pipeline)
    regions = setup.uses_regions(image)
    with pipeline:
        pipeline.set_outputs(Graph(image, gpu is not None, regions, setup.mixes).define())
    # DALI's first run takes a full queue, and each later one a single batch.
    least = Work.of_one_pixel(image)
    for _ in range(QUEUED_BATCHES):
        _feed(pipeline, least)
    pipeline.schedule_run()
    for _ in range(QUEUED_BATCHES):
        pipeline.outputs()
    return pipeline


def _feed(pipeline: Any, work: Work) -> None:
    from nvidia.dali.tensors import TensorListCPU

    views = _native.borrow_bytes(work.bytes_of_rows)
    pipeline.feed_input("bytes", TensorListCPU.from_dlpack_list(views))
    pipeline.feed_input("pictures", work.pictures)


@contextlib.contextmanager
def _as_our_errors() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError, ValueError, IndexError) as error:
        if not isinstance(error, MemoryError) and not _OUT_OF_MEMORY.search(str(error)):
            raise DaliError(f"DALI could not decode a batch: {error}") from None
        raise MemoryError(
            "the GPU has no memory left for decoding; lower Loader's gpu_memory= or batch size, or "
            "keep fewer batches. JAX and TensorFlow take most of a GPU unless "
            "XLA_PYTHON_CLIENT_PREALLOCATE=false or TF_FORCE_GPU_ALLOW_GROWTH=true is set"
        ) from error


_pipelines: weakref.WeakSet[Any] = weakref.WeakSet()


def _abandon_pipelines() -> None:
    """Leaks the pipelines in a forked child, which would wait for ever to join their threads."""
    for pipeline in _pipelines:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(pipeline._pipe))
        pipeline._pipe = None


os.register_at_fork(after_in_child=_abandon_pipelines)
