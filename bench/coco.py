"""Measures opening a COCO file of train2017's size, and of a tenth of it, beside pycocotools."""

import contextlib
import io
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

from pycocotools.coco import COCO

import fastread as fr
from bench.comparison import Row, arguments, show
from bench.detection import write_coco
from bench.measure import MB, in_fresh_process

TRAIN2017_IMAGES = 118_000


def opening_cost(path: Path, ours: bool) -> tuple[float, float]:
    """Returns the seconds, and the megabytes by which the process's peak has grown."""
    before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()):
        opened = fr.coco(path, path.parent, fr.Image(512)) if ours else COCO(path)
    seconds = time.perf_counter() - start
    del opened
    return seconds, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024 / MB


def results(args: Any, path: Path) -> Iterator[Row]:
    for part in args.parts:
        images = TRAIN2017_IMAGES // (10 if part == "tenth" else 1)
        names = [(f"{number:012}.jpg", 640, 480) for number in range(images)]
        in_fresh_process(write_coco, path, names)  # A child inherits its parent's peak.
        runs = [
            [n for ours in (True, False) for n in in_fresh_process(opening_cost, path, ours)[0]]
            for _ in range(args.rounds)
        ]
        seconds, peak, their_seconds, their_peak = map(median, zip(*runs, strict=True))
        yield Row(
            f"{images:,} images, {path.stat().st_size / MB:.0f} MB",
            f"{their_seconds / seconds:.1f}: {seconds:.2f} s and {peak:.0f} MB; pycocotools "
            f"{their_seconds:.2f} s and {their_peak:,.0f} MB",
            "1",
            seconds <= their_seconds,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        options = arguments(__doc__, ["tenth", "whole"]).parse_args()
        sys.exit(show(results(options, Path(scratch, "instances.json"))))
