"""Prints the first records as JSON lines."""

import argparse
import base64
import itertools
import math
from typing import Any

import numpy as np

from fastread import _native
from fastread._cli.data import add_paths, open_data
from fastread._cli.output import at_least_one, print_json

_MOST_BYTES = 256


def configure(parser: argparse.ArgumentParser) -> None:
    add_paths(parser)
    parser.add_argument("-n", type=at_least_one, default=10, help="how many (default: 10)")
    parser.add_argument("--full", action="store_true", help="give long binary values too")


def run(args: argparse.Namespace) -> int:
    rows = open_data(args.paths, args.split).plain_rows(args.n)
    for row in itertools.islice(rows, args.n):
        print_json(_plain(row, args.full))
    return 0


def _plain(value: Any, full: bool) -> Any:
    if isinstance(value, dict):
        return {key: _plain(child, full) for key, child in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist(), full)
    if isinstance(value, list | tuple):
        return [_plain(child, full) for child in value]
    if isinstance(value, float):
        return _shortest(value) if math.isfinite(value) else str(value)
    if not isinstance(value, bytes):
        return value if isinstance(value, int | str | None) else str(value)
    try:
        if b"\0" not in value:
            return value.decode()
    except UnicodeDecodeError:
        pass
    about = {"bytes": len(value), "format": _native.image_format(value)}
    if full or len(value) <= _MOST_BYTES:
        about["base64"] = base64.b64encode(value).decode()
    return {key: entry for key, entry in about.items() if entry is not None}


def _shortest(value: float) -> float:
    """Returns a float32 in its shortest form, and any other number as it is."""
    with np.errstate(over="ignore"):
        single = np.float32(value)
    return float(str(single)) if float(single) == value else value
