"""Measures start-up on many records, each way of decoding JPEGs, and a cold page cache."""

import os
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any
from unittest import mock

import fastread as fr
from bench.comparison import Row, arguments, show
from bench.index import first_batch
from bench.measure import epoch_rate, in_fresh_process, steady_rate
from bench.photos import PHOTO_WORKLOADS, find_photos
from bench.workloads import WORKLOADS, Workload

SHUFFLES: dict[str, dict[str, Any]] = {"global": {}, "streamed": {"window": 10_000}}


def loader_of(workload: Workload, epochs: int | None = None, **options: Any) -> fr.Loader:
    if options.get("window"):  # Of large rows, so many would be the whole data.
        options["window"] = min(options["window"], workload.records // 8)
    options.setdefault("shuffle", True)
    return fr.Loader(workload.source(), workload.batch_size, epochs=epochs, **options)


def small_records(folder: Path, records: int) -> list[str]:
    """Files of 100,000 records of about 100 bytes."""
    with fr.Writer(folder / "block") as writer:
        for n in range(1000):
            writer.write({"n": n, "filler": bytes(50)})
    content = (folder / "block").read_bytes() * 100
    paths = [folder / f"{records}-{n}" for n in range(records // 100_000)]
    for path in paths:
        path.write_bytes(content)
    return list(map(str, paths))


def cold_epoch(workload: Workload, options: dict[str, Any], mapped: bool) -> float:
    """Rows a second over one epoch. The index is cached, and the files' pages are not."""
    os.environ["FASTREAD_MMAP"] = str(int(mapped))
    len(workload.source())
    for path in workload.files():
        with open(path, "rb") as file:
            os.fsync(file)
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    start = time.perf_counter()
    for _ in loader_of(workload, 1, **options):
        pass
    return workload.records / (time.perf_counter() - start)


def photo_rates(workload: Workload, seconds: float) -> tuple[float, float]:
    """Returns the rows a second of the first epoch, and of those from the fourth on."""
    batches = iter(loader_of(workload))
    first = epoch_rate(batches, workload, epochs=1)
    epoch_rate(batches, workload, epochs=2)
    return first, steady_rate(batches, lambda _: workload.batch_size, seconds)[0]


def jpeg_rows(workload: Workload, args: Any) -> Iterator[Row]:
    """Each way of decoding runs in fresh processes, which have no entry points yet."""
    workload.files()
    ways = {"libjpeg-turbo": {"FASTREAD_HUFFMAN": "libjpeg"}} | {
        name: {"FASTREAD_KERNELS": name} for name in fr.build_info()["supported_kernels"][1:]
    }
    rates: dict[str, list[tuple[float, float]]] = {name: [] for name in ways}
    for _ in range(args.rounds):
        for name, settings in ways.items():
            with mock.patch.dict(os.environ, settings):
                rates[name].append(in_fresh_process(photo_rates, workload, args.seconds)[0])
    for name, runs in rates.items():
        first, later = map(median, zip(*runs, strict=True))
        yield Row(f"{workload.name}, {name}: rows/s", f"{first:,.0f} at first; {later:,.0f} later")


def results(args: Any, folder: Path) -> Iterator[Row]:
    def typical(function: Any, *given: Any) -> float:
        return float(median(in_fresh_process(function, *given)[0] for _ in range(args.rounds)))

    os.environ["FASTREAD_CACHE"] = str(folder / "cache")
    for photos in PHOTO_WORKLOADS.values() if "jpeg" in args.parts else ():
        yield from jpeg_rows(replace(photos, photos=find_photos(None)[0]), args)
    if "records" in args.parts:
        for records in (10**6, 10**7):
            paths = small_records(folder, records)
            cases = {
                "global, first run": {},
                "global, index cached": {},
                "streamed": SHUFFLES["streamed"],
            }
            for name, options in cases.items():
                seconds, mb = in_fresh_process(first_batch, paths, options.get("window"))[0]
                yield Row(
                    f"{records:,} records, {name}", f"first batch {seconds:.3f} s, {mb:.0f} MB"
                )
    if "cold" in args.parts:
        for workload in (WORKLOADS["tabular"], WORKLOADS["raw256"]):
            for name, options in SHUFFLES.items():
                mapped, read = (
                    typical(cold_epoch, workload, options, way) for way in (True, False)
                )
                figure = f"{mapped:,.0f} mapped; {read:,.0f} with pread"
                yield Row(f"{workload.name}, {name}: rows/s, cold", figure)


if __name__ == "__main__":
    flags = arguments(__doc__, ["jpeg", "records", "cold"]).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(show(results(flags, Path(scratch))))
