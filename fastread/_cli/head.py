"""Prints the first records as JSON lines."""

import argparse
import base64
import itertools
import math
from typing import Any

import numpy as np

import fastread as fr
from fastread import _native
from fastread._cli.data import add_paths, features_of, files_of
from fastread._cli.output import at_least_one, print_json

_MOST_BYTES = 256


def configure(parser: argparse.ArgumentParser) -> None:
    add_paths(parser)
    parser.add_argument("-n", type=at_least_one, default=10, help="how many (default: 10)")
    parser.add_argument("--full", action="store_true", help="give long binary values too")


def run(args: argparse.Namespace) -> int:
    sources = (fr.tfrecords(path, fr.Record()) for path in files_of(args.paths))
    for record in itertools.islice(itertools.chain.from_iterable(sources), args.n):
        try:
            features, lists = features_of(record)
        except ValueError:
            features, lists = {}, {}
        shown = {"features": features, "feature_lists": lists} if lists else features
        print_json(_plain(shown if shown or not record else {"record": record}, args.full))
    return 0


def _plain(value: Any, full: bool) -> Any:
    if isinstance(value, dict):
        return {key: _plain(child, full) for key, child in value.items()}
    if isinstance(value, list):
        return [_plain(child, full) for child in value]
    if isinstance(value, float):  # The shortest form that is this float32.
        return float(str(np.float32(value))) if math.isfinite(value) else str(value)
    if not isinstance(value, bytes):
        return value
    try:
        if b"\0" not in value:
            return value.decode()
    except UnicodeDecodeError:
        pass
    about = {"bytes": len(value), "format": _native.image_format(value)}
    if full or len(value) <= _MOST_BYTES:
        about["base64"] = base64.b64encode(value).decode()
    return {key: entry for key, entry in about.items() if entry is not None}
