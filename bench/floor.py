"""Running floor.cc, which does only the work that a workload cannot avoid."""

import functools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import fastread as fr
from bench.array_records import ArrayRecords
from bench.captions import Captions
from bench.packs import Packs
from bench.photos import PhotoWorkload
from bench.png import Pngs
from bench.recipes import Recipe
from bench.workloads import CORES, Workload


def floor_rate(workload: Workload, seconds: float) -> float | None:
    """Returns rows a second, or None if the workload has no floor or the probe is not built."""
    if (
        workload.target is None
        or workload.cache
        or isinstance(workload, Recipe | Captions | Packs | ArrayRecords | Pngs)
        or (folder := _built()) is None
    ):
        return None
    job: list[object]
    if isinstance(workload, PhotoWorkload):
        job = [workload.features["image"].crop or "whole", *workload.photo_files()[:1000]]
    elif workload.compression:
        job = ["inflate", workload.records, *workload.files()]
    else:
        arrays = workload.source()[:1].values()
        if any(isinstance(array, fr.Ragged) or array.dtype == object for array in arrays):
            return None  # The probe writes rows of one size.
        row_bytes = sum(array.nbytes for array in arrays)
        job = ["memory", row_bytes, workload.batch_size, *workload.files()]
    command = [f"{folder.name}/floor", CORES, seconds, *job]
    return float(subprocess.check_output(list(map(str, command))))


@functools.cache
def _built() -> "tempfile.TemporaryDirectory[str] | None":
    folder, source = tempfile.TemporaryDirectory(), Path(__file__).with_suffix(".cc")
    flags = ["-std=c++20", "-O3", "-march=native", "-pthread", "-o", f"{folder.name}/floor"]
    command = [os.environ.get("CXX", "c++"), *flags, str(source), "-lisal", "-ljpeg"]
    if subprocess.run(command).returncode == 0:
        return folder
    print("Going on without floors, which need x86-64 and libisal-dev", file=sys.stderr)
    return None
