"""Timing one side of one workload, in a fresh process."""

import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import fastread as fr
from bench.captions import IMAGES_ALONE, Captions
from bench.photos import PhotoWorkload
from bench.recipes import TorchRecipe
from bench.sides import (
    DATASETS_WORKERS,
    GRAIN,
    NUMPY,
    OURS,
    TORCHVISION_PEERS,
    import_framework,
    sides_of,
)
from bench.workloads import CORES, Workload

MB = 10**6
LEAST_WARM_UP_SECONDS = 1.0  # TensorFlow takes that long to reach its rate.
_DEFAULT_WINDOW_ROWS = 100_000
_RECIPE_TIME_FACTOR = 3  # The peers of the photo recipes give only a few batches a second.
_COLLATED_AHEAD = 3  # The batches that collate= holds, which "batches_ahead" leaves out.
_T = TypeVar("_T")


@dataclass(frozen=True)
class Run:
    """One process's figures. Memory is what the process gained after its imports."""

    rows_per_second: float
    cpu_us_per_row: float
    first_batch_seconds: float
    peak_mb: float
    in_flight_mb: float | None
    """What the batches in flight and the shuffle window account for; known for NumPy only."""
    first_epoch_rows_per_second: float | None
    """For fastread's photos, since a JPEG is faster once it has entry points."""


def in_fresh_process(function: Callable[..., _T], *args: Any) -> tuple[_T, float]:
    """Returns `function(*args)`, and the most memory that its process was seen to have."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pid = pool.submit(os.getpid).result()
        future = pool.submit(function, *args)
        peak = 0.0
        while not future.done():
            peak = max(peak, own_mb(pid))
            time.sleep(0.02)
        return future.result(), peak


def in_ranks(function: Callable[..., _T], ranks: int, *args: Any) -> list[_T]:
    """Returns `function(*args, rank, barrier)` of each rank. All are fresh processes."""
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(ranks, context) as pool:
        barrier = manager.Barrier(ranks)
        runs = [pool.submit(function, *args, rank, barrier) for rank in range(ranks)]
        return [run.result() for run in runs]


def measure(workload: Workload, side: str, seconds: float) -> Run:
    """Warms up, then counts rows for `seconds`."""
    (run, baseline), peak = in_fresh_process(_run, workload, side, seconds)
    return replace(run, peak_mb=max(peak, run.peak_mb) - baseline)


def warm_up_seconds(seconds: float) -> float:
    """Returns how long a side runs before it is timed for `seconds`."""
    return max(seconds / 2, LEAST_WARM_UP_SECONDS)


def steady_rate(
    batches: Iterator[Any], rows_in: Callable[[Any], int], seconds: float, together: int = 1
) -> tuple[float, float]:
    """Returns rows a second, and CPU microseconds a row, after a warm-up.

    The clock is read after every `together` batches.
    """
    for span in (warm_up_seconds(seconds), seconds):
        cpu_start, start, rows = _cpu_seconds(), time.perf_counter(), 0
        while (elapsed := time.perf_counter() - start) < span:
            for _ in range(together):
                rows += rows_in(next(batches))
    return rows / elapsed, (_cpu_seconds() - cpu_start) * 1e6 / rows


def _cpu_seconds() -> float:
    """The CPU time of this process and its living children, such as a DataLoader's workers."""
    ticks = 0
    for child in multiprocessing.active_children():
        fields = Path(f"/proc/{child.pid}/stat").read_text().rpartition(")")[2].split()
        ticks += int(fields[11]) + int(fields[12])  # utime and stime.
    return time.process_time() + ticks / os.sysconf("SC_CLK_TCK")


def epoch_rate(batches: Iterator[Any], workload: Workload, epochs: int) -> float:
    """Returns the rows a second of the next `epochs` epochs."""
    steps, start = epochs * workload.records // workload.batch_size, time.perf_counter()
    for _ in range(steps):
        next(batches)
    return steps * workload.batch_size / (time.perf_counter() - start)


def own_mb(pid: int) -> float:
    """Anonymous memory and page tables. Mapped files are the page cache, and do not count."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    kib = sum(int(line.split()[1]) for line in lines if line.startswith(("RssAnon:", "VmPTE:")))
    return kib * 1024 / MB


def proportional_mb(folder: str) -> float:
    """This process's share (Pss) of the pages that it has mapped from files in `folder`."""
    kib, counts = 0, False
    for line in Path("/proc/self/smaps").read_text().splitlines():
        if not line.split()[0].endswith(":"):
            counts = folder in line
        elif counts and line.startswith("Pss:"):
            kib += int(line.split()[1])
    return kib * 1024 / MB


def _run(workload: Workload, side: str, seconds: float) -> tuple[Run, float]:
    import_framework(workload, side)
    for path in workload.files():
        with open(path, "rb") as file:
            while file.read(1 << 20):  # Into the page cache.
                pass
    baseline = own_mb(os.getpid())

    with tempfile.TemporaryDirectory() as cache:
        os.environ["FASTREAD_CACHE"] = cache  # So that the first batch pays for the index.
        start = time.perf_counter()
        dataset = sides_of(workload)[side](workload, None)
        batches = iter(dataset)
        first = next(batches)
        first_batch_seconds = time.perf_counter() - start
    key = next(iter(first))
    in_tensorflow = type(first[key]).__module__.startswith("tensorflow")
    arrays = [a.values if isinstance(a, fr.Ragged) else a for a in first.values()]
    batch_bytes = sum(getattr(array, "nbytes", 0) for array in arrays)
    del first, arrays

    def rows_in(batch: Any) -> int:
        return int(batch[key].shape[0]) if in_tensorflow else len(batch[key])

    # A DataLoader's workers finish their batches together, so time whole rounds of them.
    in_workers = side in (*TORCHVISION_PEERS, GRAIN, DATASETS_WORKERS)
    together = CORES if in_workers else 1
    seconds *= _RECIPE_TIME_FACTOR if isinstance(workload, TorchRecipe) else 1
    for _ in range(together - 1):
        next(batches)
    first_epoch = None
    # A cache has been filled by now, so its first epoch is over.
    is_ours = side in (OURS, NUMPY, IMAGES_ALONE)
    if isinstance(workload, PhotoWorkload) and is_ours and not workload.cache:
        first_epoch = epoch_rate(batches, workload, epochs=1)
        epoch_rate(batches, workload, epochs=1)
    rate, cpu_us = steady_rate(batches, rows_in, seconds, together)
    in_flight = (
        _in_flight_mb(workload, dataset, batch_bytes) if isinstance(dataset, fr.Loader) else None
    )
    peak = own_mb(os.getpid())
    return Run(rate, cpu_us, first_batch_seconds, peak, in_flight, first_epoch), baseline


def _in_flight_mb(workload: Workload, loader: fr.Loader, batch_bytes: int) -> float:
    stats = loader.stats()
    batches = stats["batches_ahead"] + 1  # The consumer holds one.
    batches += _COLLATED_AHEAD if isinstance(workload, Captions) else 0
    total: float = batches * batch_bytes
    if workload.compression:
        held = min(_DEFAULT_WINDOW_ROWS, workload.records) + batches * workload.batch_size
        total += held * stats["bytes"] / stats["rows"]
    return total / MB
