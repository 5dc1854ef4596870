"""Measures fastread beside its peers and the floor, and exits with 1 if a target is missed."""

import argparse
import json
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from bench import report
from bench.array_records import ARRAY_RECORD_WORKLOADS
from bench.captions import CAPTION_WORKLOADS
from bench.check import check
from bench.detection import DETECTION
from bench.floor import floor_rate
from bench.measure import Run, in_fresh_process, measure
from bench.packs import PACK_WORKLOADS
from bench.photos import CACHED, PHOTO_WORKLOADS, PhotoWorkload, add_photos_flag, find_photos
from bench.png import PNG
from bench.recipe_check import check_recipe
from bench.recipes import RECIPE_WORKLOADS, Recipe, TorchRecipe
from bench.schemas import SCHEMA_WORKLOADS
from bench.sides import sides_of, torchvision_folder
from bench.workloads import WORKLOADS as RECORD_WORKLOADS

WORKLOADS = {
    **RECORD_WORKLOADS,
    **PHOTO_WORKLOADS,
    CACHED.name: CACHED,
    PNG.name: PNG,
    **RECIPE_WORKLOADS,
    **CAPTION_WORKLOADS,
    **PACK_WORKLOADS,
    **ARRAY_RECORD_WORKLOADS,
    DETECTION.name: DETECTION,
    **SCHEMA_WORKLOADS,
}
USUAL = [name for name, workload in WORKLOADS.items() if workload.target]
_PHOTO_PEERS = ("nvidia", "nvidia.dali", "torch", "spdl")


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m bench",
        description=__doc__,
        epilog="The data, 2 GB in all, is kept in FASTREAD_BENCH_DATA or the temporary folder.",
    )
    parser.add_argument(
        "workloads",
        nargs="*",
        help=f"any of {', '.join(WORKLOADS)} (default: the {len(USUAL)} that have a target)",
    )
    parser.add_argument("--rounds", type=int, default=5, help="runs of each side (default: 5)")
    parser.add_argument("--seconds", type=float, default=2, help="timed in each run (default: 2)")
    parser.add_argument("--json", type=Path, default=report.DEFAULT_JSON, help="where results go")
    parser.add_argument(
        "--shrink", type=int, default=1, metavar="N", help="use 1/N of the data, for a quick try"
    )
    add_photos_flag(parser)
    args = parser.parse_args()
    if unknown := [name for name in args.workloads if name not in WORKLOADS]:
        parser.error(f"unknown workload {unknown[0]!r}; choose from {', '.join(WORKLOADS)}")
    if min(args.rounds, args.seconds, args.shrink) <= 0:
        parser.error("--rounds, --seconds and --shrink must be positive")

    photos, about_photos = find_photos(args.photos)
    chosen = {name: WORKLOADS[name].shrunk(args.shrink) for name in args.workloads or USUAL}
    with_photo_peers = {*PHOTO_WORKLOADS, CACHED.name, "png", "webdataset"}
    if with_photo_peers & chosen.keys() and not all(map(find_spec, _PHOTO_PEERS)):
        parser.error("the image workloads need DALI, PyTorch and SPDL as peers; run `make bench`")
    if "captions" in chosen and not all(map(find_spec, ("tokenizers", "torch"))):
        parser.error("captions needs tokenizers and PyTorch; run `make bench`")
    if "pack-whole" in chosen and not all(map(find_spec, ("grain", "torch"))):
        parser.error("pack-whole needs Grain and PyTorch as its peer; run `make bench`")
    if "array-records" in chosen and not all(map(find_spec, ("grain", "torch", "datasets"))):
        parser.error("array-records needs Grain, PyTorch and datasets as peers; run `make bench`")
    needs_torchvision = any(isinstance(workload, TorchRecipe) for workload in chosen.values())
    if needs_torchvision and not (torchvision_folder() / "torchvision").is_dir():
        parser.error(
            f"the recipes need torchvision in {torchvision_folder()}; run `make bench`, or set "
            "FASTREAD_BENCH_TORCHVISION to a site-packages folder that has it"
        )
    if any(isinstance(workload, PhotoWorkload) for workload in chosen.values()):
        print(f"Photos: {about_photos}")

    results: dict[str, dict[str, Any]] = {}
    document = {
        "machine": report.machine(),
        "rounds": args.rounds,
        "seconds": args.seconds,
        "shrink": args.shrink,
        "photos": about_photos,
        "workloads": results,
    }
    for name, workload in chosen.items():
        if isinstance(workload, PhotoWorkload):
            workload = replace(workload, photos=photos)
        sides = sides_of(workload)
        print(f"{name}: checking that all sides do the same job", file=sys.stderr)
        if isinstance(workload, Recipe):
            check_recipe(workload)
        else:
            in_fresh_process(check, workload)
        runs: dict[str, list[Run]] = {side: [] for side in sides}
        floors = []
        for number in range(args.rounds):
            print(f"{name}: round {number + 1} of {args.rounds}", file=sys.stderr)
            # Every other round goes backwards, so that drift favours no side.
            for side in reversed(sides) if number % 2 else sides:
                runs[side].append(measure(workload, side, args.seconds))
            floors.append(floor_rate(workload, args.seconds / 2))
        results[name] = report.summarize(workload, runs, [rate for rate in floors if rate])
        args.json.write_text(json.dumps(document, indent=2) + "\n")

    print(report.tables(results))
    return 0 if all(result["met"] for result in results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
