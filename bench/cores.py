"""Measures scaling with threads, and the work that no second core can share."""

import contextlib
import os
import resource
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import fastread as fr
from bench.comparison import Row, arguments, rate_of, show
from bench.measure import in_fresh_process, warm_up_seconds
from bench.network import BATCH, write_images
from bench.photos import PHOTO_WORKLOADS, add_photos_flag, find_photos
from bench.scale import SHUFFLES, loader_of
from bench.slow_server import slow_server
from bench.workloads import CORES, WORKLOADS, Workload

MANY = 64
ORDERS: dict[str, dict[str, Any]] = {**SHUFFLES, "ordered": {"shuffle": False}}
_SERIAL = {"feeder": "fastread-feed", "consumer": "", "downloads": "fastread-http"}


def _spent() -> Counter[str]:
    """Nanoseconds of CPU so far, and how often a thread has slept."""
    spent = Counter(all=time.process_time_ns())
    for task in Path("/proc/self/task").iterdir():
        with contextlib.suppress(OSError):
            name = "" if task.name == str(os.getpid()) else (task / "comm").read_text().strip()
            spent[name] += int((task / "schedstat").read_text().split()[0])
    spent["sleeps"] = resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw
    return spent


def serial_work(make: Callable[[], fr.Loader], seconds: float) -> dict[str, float]:
    """Returns rows a second, and for each batch the wake-ups and microseconds of CPU."""
    loader = make()
    batches = iter(loader)
    warm = time.perf_counter() + warm_up_seconds(seconds)
    while time.perf_counter() < warm:
        next(batches)
    before, start, count = _spent(), time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < seconds:
        next(batches)
        count += 1
    spent = _spent() - before
    return {
        "rate": count * loader.batch_size / elapsed,
        "wake-ups": spent["sleeps"] / count,
        "all": spent["all"] / count / 1e3,
        **{role: spent[name] / count / 1e3 for role, name in _SERIAL.items()},
    }


def _serial_row(label: str, make: Callable[[], fr.Loader], args: Any) -> Row:
    runs = [in_fresh_process(serial_work, make, args.seconds)[0] for _ in range(args.rounds)]
    run = {name: median(each[name] for each in runs) for name in runs[0]}
    parts = ", ".join(f"{role} {run[role]:,.0f}" for role in _SERIAL if run[role])
    cores = run["all"] / max(run["feeder"], run["consumer"])
    return Row(
        label,
        f"{run['rate']:,.0f} rows/s; a batch takes {run['wake-ups']:.1f} wake-ups and "
        f"{run['all']:,.0f} µs ({parts}): enough for {cores:,.0f} cores",
    )


def _url_loader(urls: list[str]) -> fr.Loader:
    source = fr.files(urls, fr.Image())
    return fr.Loader(source, BATCH, shuffle=True, epochs=None, threads=MANY)


def _cases(workloads: list[Workload]) -> Iterator[tuple[str, Workload, dict[str, Any]]]:
    for workload in workloads:
        workload.files()
        for name, options in ORDERS.items():
            if name != "global" or not workload.compression:
                yield f"{workload.name}, {name}", workload, options


def results(args: Any, folder: str) -> Iterator[Row]:
    photos = find_photos(args.photos)[0]
    train = replace(PHOTO_WORKLOADS["imagenet-train"], photos=photos)
    workloads = [*(WORKLOADS[name] for name in ("tabular", "tabular-gzip", "tokens")), train]
    counts = sorted({CORES, MANY, *(2**n for n in range(CORES.bit_length()))})
    for label, workload, options in _cases(workloads) if "threads" in args.parts else ():
        rates = []
        for threads in counts:
            make = partial(loader_of, workload, threads=threads, **options)
            job = (make, workload.batch_size, args.seconds)
            rates.append(median(in_fresh_process(rate_of, *job)[0] for _ in range(args.rounds)))
        label += f": rows/s at {', '.join(map(str, counts))} threads"
        yield Row(label, "; ".join(f"{rate:,.0f}" for rate in rates))
    for label, workload, options in _cases(workloads) if "serial" in args.parts else ():
        yield _serial_row(label, partial(loader_of, workload, threads=MANY, **options), args)
    if "urls" in args.parts:
        names = write_images(photos, folder)
        with slow_server(folder, 0) as base:
            urls = [f"{base}/{name}" for name in names]
            yield _serial_row("urls", partial(_url_loader, urls), args)


if __name__ == "__main__":
    parser = arguments(__doc__, ["threads", "serial", "urls"])
    add_photos_flag(parser)
    flags = parser.parse_args()
    os.environ["no_proxy"] = "127.0.0.1"
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(show(results(flags, scratch)))
