"""What the smaller benchmarks share: their flags, their rounds and their table."""

import argparse
from collections.abc import Callable, Iterable
from statistics import median
from typing import Any, NamedTuple

from bench.measure import in_fresh_process, steady_rate
from bench.report import table


class Row(NamedTuple):
    """One line of results."""

    measure: str
    figure: str
    target: str = ""
    met: bool = True


def arguments(description: str | None, parts: list[str]) -> argparse.ArgumentParser:
    """Returns a parser with the common flags."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--rounds", type=int, default=3, help="runs of each side (default: 3)")
    parser.add_argument("--seconds", type=float, default=2, help="timed in each run (default: 2)")
    return parser


def rate_of(make: Callable[[], Any], batch_size: int, seconds: float) -> float:
    """Returns the rows a second of endless, full batches."""
    batches = iter(make())
    next(batches)
    return steady_rate(batches, lambda _: batch_size, seconds)[0]


def compare(
    measure: str, sides: list[Callable[[], float]], target: float | None, rounds: int
) -> Row:
    """Returns the first side's rate over the best of the others', each in a fresh process."""
    runs = []
    for _ in range(rounds):
        ours, *others = (in_fresh_process(side)[0] for side in sides)
        runs.append((ours / max(others), ours, max(others)))
    ratio, ours, best = map(median, zip(*runs, strict=True))
    spread = f"{min(runs)[0]:.2f} to {max(runs)[0]:.2f}"
    figure = f"{ratio:.2f} ({spread}): {ours:,.0f} and {best:,.0f} rows/s"
    return Row(measure, figure, f"{target:g}" if target else "", ratio >= (target or 0))


def show(results: Iterable[Row]) -> int:
    """Prints the table, and returns the exit status."""
    rows = list(results)
    lines = [[*row[:3], ("yes" if row.met else "NO") if row.target else ""] for row in rows]
    print(table([["Measure", "Result", "Target", "Met"], *lines], labels=2))
    return 0 if all(row.met for row in rows) else 1
