"""Measures batches into GPU memory beside DALI's own pipelines. Exits with 1 on a missed target."""

import argparse
import gc
import json
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import Any

import fastread as fr
from bench import report
from bench.check import check_pictures
from bench.dali_peers import dali_gpu, on_gpu
from bench.measure import steady_rate
from bench.photos import PHOTO_WORKLOADS, PhotoWorkload, add_photos_flag, find_photos
from bench.recipes import RECIPE_WORKLOADS, Recipe
from bench.sides import Side, fastread_numpy
from bench.workloads import CORES, Workload

TARGET = 1.3
WORKLOADS = (PHOTO_WORKLOADS["imagenet-train"], RECIPE_WORKLOADS["recipe"])
SHARES = (0.0, 0.25, 0.5, 0.75, 1.0)
LOADS = (0.5, 0.65, 0.9)
PIPELINES = (1, 2, 4)
TUNED, BEST_PEER = "fastread, tuned", "DALI, tuned"


def fastread_gpu(
    options: dict[str, float], workload: Workload, epochs: int | None, threads: int | None = None
) -> fr.Loader:
    """The Image has these options, and any other is at its default."""
    image = replace(workload.features["image"], device="gpu", **options)
    source = replace(workload, features={**workload.features, "image": image}).source()
    loading: dict[str, Any] = {"epochs": epochs, "mixup": workload.mixup, "threads": threads}
    return fr.Loader(source, workload.batch_size, shuffle=True, **loading)


def fastread_uploaded(workload: Workload, epochs: int | None) -> Iterable[dict[str, Any]]:
    """The CPU does it all. Each batch counts only once it is on the GPU."""
    import torch

    for batch in fr.torch.dataset(fastread_numpy(workload, epochs), device="cuda"):
        torch.cuda.current_stream().synchronize()
        yield batch


def measure(workload: Workload, side: Side, seconds: float) -> tuple[float, float]:
    """Returns rows a second, and CPU microseconds a row."""
    gc.collect()  # The last side's threads must be gone.
    batches = iter(side(workload, None))
    next(batches)
    return steady_rate(batches, lambda batch: len(batch["image"]), seconds)


def compare(workload: Workload, rounds: int, seconds: float) -> dict[str, Any]:
    """Finds the best settings of each side, and then times those in turn."""
    sweep: dict[str, float] = {}

    def best(label: str, make: Any, settings: Iterable[Any]) -> Any:
        rates = [(measure(workload, make(each), seconds / 2)[0], each) for each in settings]
        sweep.update({f"{label} {each}": rate for rate, each in rates})
        return max(rates, key=lambda pair: pair[0])[1]

    ours = partial(partial, fastread_gpu)
    options = best("fastread", ours, ({"cpu_share": share} for share in SHARES))
    options = best("fastread", ours, ({**options, "hw_decoder_load": load} for load in LOADS))
    arrangements = [(ways, load) for ways in PIPELINES for load in LOADS]
    peer = best("DALI (pipelines, load)", lambda each: partial(dali_gpu, *each), arrangements)
    sides: dict[str, Side] = {
        TUNED: ours(options),
        BEST_PEER: partial(dali_gpu, *peer),
        "fastread, defaults": ours({}),
    }
    if _torch_has_gpu():
        sides["fastread, CPU and upload"] = fastread_uploaded
    runs: dict[str, list[tuple[float, float]]] = {name: [] for name in sides}
    for number in range(rounds):
        for name in reversed(sides) if number % 2 else sides:
            runs[name].append(measure(workload, sides[name], seconds))
    threads = {
        count: measure(workload, ours(options, threads=count), seconds / 2)[0]
        for count in sorted({CORES, *(2**n for n in range(CORES.bit_length()))})
    }
    ratios = [own[0] / theirs[0] for own, theirs in zip(runs[TUNED], runs[BEST_PEER], strict=True)]
    tuned = {TUNED: options, BEST_PEER: peer}
    return {"sweep": sweep, "tuned": tuned, "runs": runs, "ratios": ratios, "threads": threads}


def tables(name: str, result: dict[str, Any]) -> str:
    """Returns Markdown: the sweep, each side's medians, and the ratio."""
    sweep = [[f"{name}: settings", "Rows/s"]]
    sweep += [[settings, f"{rate:,.0f}"] for settings, rate in result["sweep"].items()]
    sweep += [[f"{TUNED}, threads={n}", f"{rate:,.0f}"] for n, rate in result["threads"].items()]
    sides = [[f"{name}: side", "Settings", "Rows/s", "CPU µs/row"]]
    for side, runs in result["runs"].items():
        rate, cpu = map(median, zip(*runs, strict=True))
        sides.append([side, str(result["tuned"].get(side, "")), f"{rate:,.0f}", f"{cpu:.0f}"])
    ratios = result["ratios"]
    return (
        f"{report.table(sweep, labels=1)}\n\n{report.table(sides, labels=2)}\n\n"
        f"Ratio over the best peer: {median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f}); "
        f"the target is {TARGET:g}\n"
    )


def gpu_name() -> str | None:
    """Returns the first card and its driver, if there is one."""
    command = ["nvidia-smi", "--id=0", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None


def _torch_has_gpu() -> bool:
    if not on_gpu() or find_spec("torch") is None:
        return False
    import torch

    return bool(torch.cuda.is_available())


def _check(workload: PhotoWorkload) -> None:
    sides: dict[str, Side] = {"fastread, CPU": fastread_numpy}
    sides["fastread, GPU"] = partial(fastread_gpu, {"cpu_share": 0.5})
    check_pictures(workload, {**sides, "DALI": partial(dali_gpu, 1, 0.65)})


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/gpu-check", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="runs of each side (default: 3)")
    parser.add_argument("--seconds", type=float, default=1, help="timed in each run (default: 1)")
    parser.add_argument("--batch-size", type=int, default=64, help="(default: 64)")
    parser.add_argument(
        "--json", type=Path, default="bench-gpu-results.json", help="where results go"
    )
    add_photos_flag(parser)
    args = parser.parse_args()
    if min(args.rounds, args.seconds, args.batch_size) <= 0:
        parser.error("--rounds, --seconds and --batch-size must be positive")
    if not (card := gpu_name() if on_gpu() else "DALI's CPU back end"):
        print("Skipped the GPU benchmark: nvidia-smi shows no GPU")
        return 0

    photos, about_photos = find_photos(args.photos)
    machine = {**report.machine(), "gpu": card}
    print(f"{card}; {machine['cores']} cores of {machine['cpu']}; photos: {about_photos}\n")
    settings = {"seconds": args.seconds, "batch_size": args.batch_size, "photos": about_photos}
    results = {}
    for usual in WORKLOADS:
        workload = replace(usual, photos=photos, batch_size=args.batch_size)
        if not isinstance(workload, Recipe):  # DALI's RandAugment has other steps than ours.
            _check(workload)
        results[workload.name] = result = compare(workload, args.rounds, args.seconds)
        args.json.write_text(
            json.dumps({"machine": machine, **settings, **results}, indent=2) + "\n"
        )
        print(tables(workload.name, result), flush=True)
    return 0 if all(median(each["ratios"]) >= TARGET for each in results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
