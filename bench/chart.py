"""Draws the README's chart from the benchmark's results."""

import argparse
import math
from pathlib import Path
from typing import Any

from bench.report import DEFAULT_JSON, ratio_text, saved_results

_LEFT, _PLOT, _RIGHT, _TOP, _ROW = 120, 500, 60, 40, 28


def chart(workloads: dict[str, Any]) -> str:
    """Returns SVG: a bar for each median ratio, with a line from the least to the greatest."""
    most: int = math.ceil(max(result["ratio"]["max"] for result in workloads.values()))
    width, bottom = _LEFT + _PLOT + _RIGHT, _TOP + _ROW * len(workloads)

    def x(ratio: float) -> int:
        return _LEFT + round(_PLOT * ratio / most)

    marks = [
        f'<rect width="{width}" height="{bottom + 28}" fill="white"/>',
        f'<text x="{_LEFT}" y="24" font-weight="bold">Rows a second, over the best peer</text>',
    ]
    for row, (name, result) in enumerate(workloads.items()):
        y, ratio = _TOP + _ROW * row + _ROW // 2, result["ratio"]
        marks += [
            f'<text x="{_LEFT - 8}" y="{y + 4}" text-anchor="end">{name}</text>',
            f'<path d="M{_LEFT} {y}H{x(ratio["median"])}" stroke="#5b9bd5" stroke-width="18"/>',
            f'<path d="M{x(ratio["min"])} {y}H{x(ratio["max"])}" stroke="#222" stroke-width="2"/>',
            f'<text x="{x(ratio["max"]) + 6}" y="{y + 4}">{ratio_text(ratio["median"])}x</text>',
        ]
    marks += [
        f'<path d="M{x(1)} {_TOP}V{bottom + 4}" stroke="#222" stroke-dasharray="3"/>',
        f'<text x="{x(1)}" y="{bottom + 18}" text-anchor="middle">the peer</text>',
    ]
    frame = f'width="{width}" height="{bottom + 28}" font-family="sans-serif" font-size="13"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', *marks, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.chart", description=__doc__)
    parser.add_argument("results", type=Path, nargs="*", help=f"(default: {DEFAULT_JSON})")
    parser.add_argument("--out", type=Path, default="docs/ratios.svg")
    args = parser.parse_args()
    drawn = saved_results(args.results)
    # The peer of `captions` is fastread itself, so its ratio says nothing about other readers.
    drawn.pop("captions", None)
    args.out.write_text(chart(drawn))


if __name__ == "__main__":
    main()
