"""Runs, summed up as JSON and as tables."""

import os
import platform
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from statistics import median
from typing import Any

import fastread as fr
from bench.captions import Captions
from bench.measure import MB, Run
from bench.png import Pngs
from bench.recipes import Cifar
from bench.sides import NUMPY, OURS
from bench.workloads import Workload

_FIGURES = ("rows_per_second", "cpu_us_per_row", "peak_mb", "first_batch_seconds")


def machine() -> dict[str, Any]:
    """Describes what the figures were measured on."""
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.split(":")[1].strip() for line in lines if line.startswith("model name"))
    packages = metadata.packages_distributions()
    return {
        "cpu": next(models, platform.machine()),
        "cores": len(os.sched_getaffinity(0)),
        "tensorflow": next(map(metadata.version, packages.get("tensorflow", ())), None),
        "fastread": fr.build_info(),
    }


def summarize(
    workload: Workload, runs: dict[str, list[Run]], floors: list[float]
) -> dict[str, Any]:
    """Each round gives one ratio, over whichever peer was faster in that round."""
    peers = (runs[side] for side in runs if side not in (OURS, NUMPY))
    bests = [max(run.rows_per_second for run in round_) for round_ in zip(*peers, strict=True)]
    ours = list(zip(runs[OURS], bests, strict=True))
    ratios = [run.rows_per_second / best for run, best in ours]
    firsts = [rate / best for run, best in ours if (rate := run.first_epoch_rows_per_second)]
    if isinstance(workload, Captions | Cifar | Pngs):  # No JPEGs, or a peer that has entry points.
        firsts = []
    overhead = max(run.peak_mb - (run.in_flight_mb or 0) for run in runs[NUMPY])
    allowed = 64 + 16 * workload.records / MB
    return {
        "ratio": {"median": median(ratios), "min": min(ratios), "max": max(ratios)},
        "first_epoch_ratio": median(firsts) if firsts else None,
        "target": workload.target,
        "floor_rows_per_second": median(floors) if floors else None,
        "memory_overhead_mb": overhead,
        "memory_allowed_mb": allowed,
        "met": median(ratios) >= (workload.target or 0) and overhead < allowed,
        "sides": {
            side: {
                **{name: median(getattr(run, name) for run in rounds) for name in _FIGURES},
                "runs": [asdict(run) for run in rounds],
            }
            for side, rounds in runs.items()
        },
    }


def tables(results: dict[str, dict[str, Any]]) -> str:
    """Returns Markdown: every side's medians, then each workload beside its targets."""
    sides = [["Workload", "Side", "Rows/s", "CPU µs/row", "Peak MB", "First batch, s"]]
    targets = [
        [
            "Workload",
            "Ratio",
            "Spread",
            "First epoch",
            "Target",
            "Floor, rows/s",
            "Share",
            "Extra MB",
            "Allowed MB",
            "Met",
        ]
    ]
    for name, result in results.items():
        for side, figures in result["sides"].items():
            rate, cpu, peak, first = (figures[figure] for figure in _FIGURES)
            sides.append([name, side, f"{rate:,.0f}", f"{cpu:.2f}", f"{peak:.0f}", f"{first:.2f}"])
        ratio, floor = result["ratio"], result["floor_rows_per_second"]
        digits = 2 if ratio["median"] < 1 else 1
        targets.append(
            [
                name,
                f"{ratio['median']:.{digits}f}",
                f"{ratio['min']:.{digits}f} to {ratio['max']:.{digits}f}",
                f"{result['first_epoch_ratio']:.1f}" if result["first_epoch_ratio"] else "",
                f"{result['target']:g}" if result["target"] else "",
                f"{floor:,.0f}" if floor else "",
                f"{result['sides'][OURS]['rows_per_second'] / floor:.0%}" if floor else "",
                f"{result['memory_overhead_mb']:.0f}",
                f"{result['memory_allowed_mb']:.0f}",
                "yes" if result["met"] else "NO",
            ]
        )
    return f"{table(sides, labels=2)}\n\n{table(targets, labels=1)}"


def table(rows: list[list[str]], labels: int) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rule = ["-" * (w - 1) + ("-" if i < labels else ":") for i, w in enumerate(widths)]
    lines = (
        " | ".join(
            cell.ljust(widths[i]) if i < labels else cell.rjust(widths[i])
            for i, cell in enumerate(row)
        )
        for row in (rows[0], rule, *rows[1:])
    )
    return "\n".join(f"| {line} |" for line in lines)
