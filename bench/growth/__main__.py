"""Runs each call and command at a usual size and at ten times that, and exits with 1 at a cliff."""

import argparse
import contextlib
import ctypes
import gc
import importlib
import multiprocessing
import os
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from bench.comparison import Row, show
from bench.growth import commands, features, frameworks, loaders, sources, views
from bench.growth.case import CASES

FACTOR = 10
# How much more the larger size may cost: where the job grows with the size, and where it does not.
MOST_IN_STEP, MOST_FLAT = 20, 3
# Lower costs are mostly noise, so a ratio is never taken to less than these.
LEAST_SECONDS, LEAST_MB = 0.02, 8


class Cost(NamedTuple):
    seconds: float
    mb: float


def status_mb(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / 1e6


def cost_here(name: str, size: int) -> Cost:
    """Returns the CPU time of all threads, and how far resident memory rose at its peak."""
    with tempfile.TemporaryDirectory(dir=".") as cache, open(os.devnull, "w") as nowhere:
        os.environ["FASTREAD_CACHE"] = cache
        warnings.simplefilter("ignore")
        run = CASES[name].prepare(size)
        gc.collect()
        gc.freeze()  # Otherwise a collection would charge the case for all that is imported.
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
        before, start = status_mb("VmRSS"), time.process_time()
        with contextlib.redirect_stdout(nowhere), contextlib.redirect_stderr(nowhere):
            run()
        return Cost(time.process_time() - start, max(status_mb("VmHWM") - before, 0))


def cost_of(name: str, size: int) -> Cost:
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(cost_here, name, size).result()


def measure(name: str, scale: int) -> Row:
    case = CASES[name]
    if case.module:  # Once, rather than in each child.
        importlib.import_module(case.module)
    size = case.size * scale
    small, large = cost_of(name, size), cost_of(name, FACTOR * size)
    most = [MOST_FLAT if cost in case.flat else MOST_IN_STEP for cost in ("time", "memory")]
    slower = large.seconds / max(small.seconds, LEAST_SECONDS)
    larger = large.mb / max(small.mb, LEAST_MB)
    return Row(
        f"{name}: {size:,} {case.unit}",
        f"{1e3 * small.seconds:,.0f} to {1e3 * large.seconds:,.0f} ms, "
        f"{small.mb:,.0f} to {large.mb:,.0f} MB",
        f"{most[0]}x, {most[1]}x",
        slower <= most[0] and larger <= most[1],
    )


def add_cases() -> None:
    sources.add_source_cases()
    sources.add_table_cases()
    views.add_view_cases()
    loaders.add_loader_cases()
    features.add_value_cases()
    features.add_recipe_cases()
    commands.add_command_cases()
    frameworks.add_framework_cases()  # Last, so that no other case is forked from a framework.


def main() -> int:
    add_cases()
    parser = argparse.ArgumentParser(prog="python -m bench.growth", description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the cases that have one in their name")
    parser.add_argument("--scale", type=int, default=1, help="multiplies every size (default: 1)")
    args = parser.parse_args()
    names = [name for name in CASES if not args.words or any(w in name for w in args.words)]
    if not names:
        parser.error(f"no case has such a name; choose from {', '.join(CASES)}")
    # Mapped files would count as resident memory, though they are the page cache.
    os.environ["FASTREAD_MMAP"] = "0"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        return show(measure(name, args.scale) for name in names)


if __name__ == "__main__":
    sys.exit(main())
