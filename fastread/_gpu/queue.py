"""Dealing one loop's batches to decoders, within the budget for GPU memory."""

import contextlib
import sys
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastread._base.numbers import numpy_type
from fastread._gpu.decoder import QUEUED_BATCHES, DaliError, Decoder, Setup
from fastread._gpu.loans import reclaim
from fastread._gpu.pool import DECODERS_IN_LOOP, Decoders
from fastread._gpu.work import Work

MOST_JOBS = DECODERS_IN_LOOP * QUEUED_BATCHES
_USUAL_BUDGET = 4 * 2**30


@dataclass(eq=False)
class Job:
    """One batch on its way through a decoder."""

    work: Sequence[Work]
    setup: Setup | None = None
    """That of the decoder which has or had the batch."""
    result: list[Any] | Exception | None = None
    """A `GpuArray` for each image, or a NumPy array if the batch has no rows."""

    @property
    def has_jpegs(self) -> bool:
        """Whether there is anything for DALI to decode."""
        return any(work.has_jpegs for work in self.work)


class DecodeQueue:
    """Holds up to `MOST_JOBS`, which are taken in order. One thread at a time may use it."""

    def __init__(self, pool: Decoders) -> None:
        pool.prepare()
        self._pool = pool
        self._jobs: deque[Job] = deque()
        self._jobs_of: dict[Decoder, deque[Job]] = {}

    def add(self, work: Sequence[Work], *, first: bool = False) -> Job:
        """Queues a batch, behind the others or before them."""
        job = Job(work)
        if not work[0].shape[0]:  # DALI takes no batch that has no rows.
            job.result = [np.empty(each.shape, numpy_type(each.image.dtype)) for each in work]
        self._jobs.appendleft(job) if first else self._jobs.append(job)
        self._start_jobs()
        return job

    def take(self) -> list[Any]:
        """Waits for the first job. After a `DaliError`, the others go on."""
        job = self._jobs[0]
        reclaim()
        while job.result is None:
            self._start_jobs()
            for decoder in [each for each, jobs in self._jobs_of.items() if job in jobs]:
                self._collect(decoder)
        self._jobs.popleft()
        result, job.result = job.result, None
        if isinstance(result, Exception):
            raise result
        if job.has_jpegs:
            self._pool.note_success()
        return result

    def close(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        """Drops the jobs, and leaves the decoders to the next loop."""
        # `is_finalizing` is bound early because this module's names may be gone at exit.
        self._jobs.clear()
        while self._jobs_of and not is_finalizing():  # By then, DALI has stopped its pipelines.
            decoder, jobs = self._jobs_of.popitem()
            with contextlib.suppress(DaliError, MemoryError):
                for _ in jobs:
                    decoder.finish()
                self._pool.give_back(decoder)

    def _start_jobs(self) -> None:
        """The first job starts even if it alone is over the default budget."""
        pool, counted = self._pool, 0
        for number, job in enumerate(self._jobs):
            size = sum(map((job.setup or pool.setup).gpu_bytes, job.work))
            counted += size
            if job.setup is not None or job.result is not None:
                continue
            if number and counted > (pool.budget or _USUAL_BUDGET):
                return
            if size > (pool.budget or size):
                job.result = MemoryError(
                    f"decoding a batch takes about {size:,} bytes on the GPU, over "
                    f"gpu_memory={pool.budget:,}; raise that, or use smaller batches"
                )
            elif pool.has_given_up and job.has_jpegs:
                job.result = DaliError("DALI keeps failing; Image(cpu_share=1) does that faster")
            else:
                pool.most_bytes = max(pool.most_bytes, counted)
                self._start(job)

    def _start(self, job: Job) -> None:
        others: deque[Job] = deque()
        try:
            decoder = self._least_busy()
            job.setup, others = decoder.setup, self._jobs_of.pop(decoder)
            decoder.start(job.work)
            self._jobs_of[decoder] = deque([*others, job])
        except (DaliError, MemoryError) as error:
            _fail(job, error, others)

    def _least_busy(self) -> Decoder:
        usable = [each for each in self._jobs_of if each.setup == self._pool.setup]
        if len(usable) < DECODERS_IN_LOOP and all(self._jobs_of[each] for each in usable):
            usable.append(self._pool.take())
            self._jobs_of[usable[-1]] = deque()
        return min(usable, key=lambda each: len(self._jobs_of[each]))

    def _collect(self, decoder: Decoder) -> None:
        """Waits for the decoder's oldest job."""
        jobs = self._jobs_of.pop(decoder)
        job = jobs.popleft()
        try:
            job.result = decoder.finish()
        except (DaliError, MemoryError) as error:
            _fail(job, error, jobs)
            return
        if jobs or decoder.setup == self._pool.setup:
            self._jobs_of[decoder] = jobs


def _fail(job: Job, error: Exception, others: deque[Job]) -> None:
    """The job raises in its turn. Its decoder is dropped, so the others there start anew."""
    job.result = type(error)(str(error))  # The traceback would keep the decoder alive.
    for other in others:
        other.setup = None
