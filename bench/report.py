"""Runs, summed up as JSON and as tables. As a program, it prints the tables of saved results."""

import argparse
import json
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
from bench.workloads import CORES, Workload

DEFAULT_JSON = Path("bench-results.json")
_FIGURES = ("rows_per_second", "cpu_us_per_row", "peak_mb", "first_batch_seconds")


def machine() -> dict[str, Any]:
    """Describes what the figures were measured on."""
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.split(":")[1].strip() for line in lines if line.startswith("model name"))
    packages = metadata.packages_distributions()
    return {
        "cpu": next(models, platform.machine()),
        "cores": CORES,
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


def saved_results(paths: list[Path]) -> dict[str, dict[str, Any]]:
    """Returns the workloads in these files of `python -m bench`. The last run of each counts."""
    runs = (json.loads(path.read_text())["workloads"] for path in paths or [DEFAULT_JSON])
    return {name: result for run in runs for name, result in run.items()}


def ratio_text(ratio: float) -> str:
    """Below 1 there are two decimals, so that a loss does not read as a tie."""
    return f"{ratio:.2f}" if ratio < 1 else f"{ratio:.1f}"


def tables(results: dict[str, dict[str, Any]]) -> str:
    """Returns Markdown: every side's medians, then a row for each workload beside its targets."""
    sides = [["Workload", "Side", "Rows/s", "CPU µs/row", "Peak MB", "First batch, s"]]
    for name, result in results.items():
        for side, figures in result["sides"].items():
            rate, cpu, peak, first = (figures[figure] for figure in _FIGURES)
            sides.append([name, side, f"{rate:,.0f}", f"{cpu:.2f}", f"{peak:.0f}", f"{first:.2f}"])
    rows = [_summary(name, result) for name, result in results.items()]
    summary = [list(rows[0]), *(list(row.values()) for row in rows)]
    return f"{table(sides, labels=2)}\n\n{table(summary, labels=1)}"


def _summary(name: str, result: dict[str, Any]) -> dict[str, str]:
    """Returns a workload's cells, by their columns' headings."""
    rates = {side: figures["rows_per_second"] for side, figures in result["sides"].items()}
    peer = max((side for side in rates if side not in (OURS, NUMPY)), key=rates.__getitem__)
    ratio = {key: ratio_text(value) for key, value in result["ratio"].items()}
    first, floor = result["first_epoch_ratio"], result["floor_rows_per_second"]
    rounds = len(result["sides"][OURS]["runs"])
    return {
        "Workload": name,
        "Ratio": ratio["median"],
        "Spread": f"{ratio['min']} to {ratio['max']}" if rounds > 1 else "one round",
        "First epoch": ratio_text(first) if first else "",
        "Target": f"{result['target']:g}" if result["target"] else "",
        "Rows/s": f"{rates[OURS]:,.0f}",
        "Best peer": peer,
        "Its rows/s": f"{rates[peer]:,.0f}",
        "Floor, rows/s": f"{floor:,.0f}" if floor else "",
        "Extra MB": str(round(result["memory_overhead_mb"])),
        "Met": "yes" if result["met"] else "NO",
    }


def table(rows: list[list[str]], labels: int) -> str:
    """Returns Markdown. The first `labels` columns are aligned left, and the others right."""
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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m bench.report", description=__doc__)
    parser.add_argument("results", type=Path, nargs="*", help=f"(default: {DEFAULT_JSON})")
    print(tables(saved_results(parser.parse_args().results)))
