"""Measures the index: a billion rows shared by eight processes, and sources of very many files.

The billion rows are simulated in one way only: the files are hard links to one file, so that they
fit on a small disk. Each is scanned and indexed as a file of its own, and the rows are really read.
"""

import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

import fastread as fr
from bench.comparison import Row, arguments, show
from bench.measure import MB, in_fresh_process, in_ranks, own_mb, proportional_mb, steady_rate

RANKS = 8
BATCH_SIZE = 4096
FEATURES = {"n": fr.Int64()}


def uneven_records(folder: Path, count: int) -> bytes:
    """A file's bytes. Its records take about 50 to 110 bytes each."""
    with fr.Writer(folder / "block") as writer:
        for n, filler in enumerate(np.random.default_rng(0).integers(60, size=min(count, 10_000))):
            writer.write({"n": n, "filler": bytes(int(filler))})
    return (folder / "block").read_bytes() * max(count // 10_000, 1)


def bytes_read() -> int:
    return int(Path("/proc/self/io").read_text().split()[1])


def run_rank(paths: list[str], rank: int, barrier: Any) -> dict[str, float]:
    """Starts with the other ranks, and reads enough rows to touch nearly all of the index."""
    barrier.wait()
    memory, read, start = own_mb(os.getpid()), bytes_read(), time.perf_counter()
    source = fr.tfrecords(paths, FEATURES)
    batches = iter(fr.Loader(source, BATCH_SIZE, shuffle=True, shard=(rank, RANKS), threads=1))
    figures: dict[str, float] = {"read": bytes_read() - read}
    next(batches)
    figures["seconds"] = time.perf_counter() - start
    for _ in islice(batches, 50):
        pass
    barrier.wait()
    figures["shared"] = proportional_mb(os.environ["FASTREAD_CACHE"])
    figures["own"] = own_mb(os.getpid()) - memory
    barrier.wait()
    return figures


def first_batch(paths: list[str], window: int | None = None) -> tuple[float, float]:
    """Returns the seconds to the first batch, and the MB that it took."""
    before, start = own_mb(os.getpid()), time.perf_counter()
    batches = iter(
        fr.Loader(fr.tfrecords(paths, FEATURES), BATCH_SIZE, shuffle=True, window=window)
    )
    next(batches)
    return time.perf_counter() - start, own_mb(os.getpid()) - before


def shared_index(folder: Path, files: int, rows_each: int) -> Iterator[Row]:
    paths = [str(folder / f"link-{n}") for n in range(files)]
    Path(paths[0]).write_bytes(uneven_records(folder, rows_each))
    for path in paths[1:]:
        os.link(paths[0], path)
    ranks = in_ranks(run_rank, RANKS, paths)
    total = {key: sum(rank[key] for rank in ranks) for key in ranks[0]}
    name, rows = f"{files:,} files of {rows_each:,} rows", files * rows_each
    yield Row(
        f"{name}, {RANKS} ranks, first run",
        f"first batch {max(rank['seconds'] for rank in ranks):.1f} s; "
        f"the files were read {total['read'] / files / os.path.getsize(paths[0]):.2f} times",
    )
    yield Row(
        f"{name}, {RANKS} ranks together",
        f"Pss of the index {total['shared']:,.0f} MB, {total['shared'] * MB / rows:.2f} bytes a "
        f"row; other memory {total['own']:,.0f} MB",
    )
    seconds, mb = in_fresh_process(first_batch, paths)[0]
    yield Row(f"{name}, index cached", f"first batch {seconds:.2f} s, {mb:.0f} MB")


def epoch_rates(paths: list[str], seconds: float) -> tuple[float, float]:
    """Returns the seconds that a first epoch takes, and the rows a second after it."""
    source = fr.tfrecords(paths, FEATURES)
    steps, start = len(source) // BATCH_SIZE, time.perf_counter()
    batches = iter(fr.Loader(source, BATCH_SIZE, shuffle=True, epochs=None))
    for _ in islice(batches, steps):
        pass
    first_epoch = time.perf_counter() - start
    return first_epoch, steady_rate(batches, lambda batch: len(batch["n"]), seconds)[0]


def many_files(folder: Path, files: int, seconds: float) -> Iterator[Row]:
    content = uneven_records(folder, 10)
    paths = [str(folder / f"shard-{n}") for n in range(files)]
    for path in paths:
        Path(path).write_bytes(content)
    name = f"{files:,} files of 10 rows"
    for case in ("first run", "index cached"):
        start_seconds, mb = in_fresh_process(first_batch, paths)[0]
        yield Row(f"{name}, {case}", f"first batch {start_seconds:.2f} s, {mb:.0f} MB")
    first_epoch, rate = in_fresh_process(epoch_rates, paths, seconds)[0]
    yield Row(name, f"first epoch {first_epoch:.2f} s, then {rate:,.0f} rows/s")


def results(args: Any, folder: Path) -> Iterator[Row]:
    os.environ["FASTREAD_CACHE"] = str(folder / "cache")
    cases = {
        "billion": [shared_index(folder, 250, 4_000_000)],
        "set": [shared_index(folder, 10_000, 10_000)],
        "files": [many_files(folder, files, args.seconds) for files in (10_000, 100_000)],
    }
    for part in args.parts:
        for case in cases[part]:
            folder.mkdir()
            yield from case
            shutil.rmtree(folder)


if __name__ == "__main__":
    flags = arguments(__doc__, ["billion", "set", "files"]).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(show(results(flags, Path(scratch, "case"))))
