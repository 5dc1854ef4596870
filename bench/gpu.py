"""Measures GPU decoding beside DALI's own pipeline, and exits with 1 if the target is missed."""

import argparse
import gc
import itertools
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import fastread as fr
from bench import report
from bench.check import check_pictures
from bench.image_peers import dali_pipeline
from bench.measure import steady_rate
from bench.photos import PHOTO_WORKLOADS, find_photos
from bench.sides import Side, fastread_numpy
from bench.workloads import Workload

TARGET = 1.0
LOADS = (0.0, 0.5, 0.6, 0.75, 1.0)
OURS, ON_CPU = "fastread, GPU", "fastread, CPU"
PEERS = {"DALI": 1, "DALI, 2 pipelines": 2, "DALI, 4 pipelines": 4}


def fastread_gpu(load: float, workload: Workload, epochs: int | None) -> fr.Loader:
    """Every other option is at its default."""
    image = replace(workload.features["image"], device="gpu", hw_decoder_load=load)
    return fastread_numpy(replace(workload, features={**workload.features, "image": image}), epochs)


def dali_gpu(
    ways: int, load: float, workload: Workload, epochs: int | None
) -> Iterator[dict[str, Any]]:
    """Pipelines that share the cores and the records, and are read in turn."""
    threads = -(-len(os.sched_getaffinity(0)) // ways)
    pipelines = [
        dali_pipeline(workload, threads, hw_decoder_load=load, shard=(way, ways))
        for way in range(ways)
    ]
    steps = None if epochs is None else -(-epochs * workload.records // workload.batch_size)
    for pipeline in itertools.islice(itertools.cycle(pipelines), steps):
        yield {"image": pipeline.run()[0]}


def measure(workload: Workload, side: Side, seconds: float) -> tuple[float, float]:
    """Returns rows a second, and CPU microseconds a row."""
    gc.collect()  # The last side's threads must be gone.
    batches = iter(side(workload, None))
    next(batches)
    return steady_rate(batches, lambda batch: len(batch["image"]), seconds)


def compare(workload: Workload, rounds: int, seconds: float) -> dict[str, Any]:
    """Sweeps the load. Then the peers run at their best, and fastread at its default."""
    makers: dict[str, Callable[..., Any]] = {OURS: fastread_gpu}
    makers |= {name: partial(dali_gpu, ways) for name, ways in PEERS.items()}
    sweep = {
        name: {load: measure(workload, partial(make, load), seconds / 2)[0] for load in LOADS}
        for name, make in makers.items()
    }
    loads = {name: max(LOADS, key=rates.__getitem__) for name, rates in sweep.items()}
    loads[OURS] = fr.Image().hw_decoder_load
    sides: dict[str, Side] = {name: partial(make, loads[name]) for name, make in makers.items()}
    sides[ON_CPU] = fastread_numpy
    runs: dict[str, list[tuple[float, float]]] = {name: [] for name in sides}
    for number in range(rounds):
        for name in reversed(sides) if number % 2 else sides:
            runs[name].append(measure(workload, sides[name], seconds))
    ratios = [runs[OURS][n][0] / max(runs[peer][n][0] for peer in PEERS) for n in range(rounds)]
    return {"sweep": sweep, "loads": loads, "runs": runs, "ratios": ratios}


def tables(result: dict[str, Any]) -> str:
    """Returns Markdown: the sweep, each side's medians, and the ratio."""
    sweep = [["Rows/s at `hw_decoder_load`", *(f"{load:g}" for load in LOADS)]]
    for name, rates in result["sweep"].items():
        sweep.append([name, *(f"{rate:,.0f}" for rate in rates.values())])
    sides = [["Side", "`hw_decoder_load`", "Rows/s", "CPU µs/row"]]
    for name, runs in result["runs"].items():
        rate, cpu = map(median, zip(*runs, strict=True))
        sides.append([name, str(result["loads"].get(name, "")), f"{rate:,.0f}", f"{cpu:.0f}"])
    ratios = result["ratios"]
    return (
        f"{report.table(sweep, labels=1)}\n\n{report.table(sides, labels=1)}\n\n"
        f"Ratio over the best peer: {median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f}); "
        f"the target is {TARGET:g}"
    )


def gpu_name() -> str | None:
    """Returns the first card and its driver, if there is one."""
    command = ["nvidia-smi", "--id=0", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/gpu-check", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="runs of each side (default: 3)")
    parser.add_argument("--seconds", type=float, default=2, help="timed in each run (default: 2)")
    parser.add_argument("--batch-size", type=int, default=64, help="(default: 64)")
    parser.add_argument("--json", type=Path, default="bench-results.json", help="where results go")
    parser.add_argument("--photos", type=Path, help="a folder of JPEGs (default: ../shared/photos)")
    args = parser.parse_args()
    if min(args.rounds, args.seconds, args.batch_size) <= 0:
        parser.error("--rounds, --seconds and --batch-size must be positive")
    if not (card := gpu_name()):
        print("Skipped the GPU benchmark: nvidia-smi shows no GPU")
        return 0

    photos, about_photos = find_photos(args.photos)
    if not photos:
        parser.error(f"there is no JPEG file in {args.photos}")
    workload = replace(PHOTO_WORKLOADS["imagenet-train"], photos=photos, batch_size=args.batch_size)
    machine = {**report.machine(), "gpu": card}
    print(f"{card}; {machine['cores']} cores of {machine['cpu']}; photos: {about_photos}\n")
    on_gpu: dict[str, Side] = {
        OURS: partial(fastread_gpu, 0.65),
        "DALI": partial(dali_gpu, 1, 0.65),
    }
    check_pictures(workload, {ON_CPU: fastread_numpy, **on_gpu})
    result = compare(workload, args.rounds, args.seconds)
    settings = {"seconds": args.seconds, "batch_size": args.batch_size, "photos": about_photos}
    args.json.write_text(json.dumps({"machine": machine, **settings, **result}, indent=2) + "\n")
    print(tables(result))
    return 0 if median(result["ratios"]) >= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
