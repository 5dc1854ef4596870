"""Measures Writer beside TensorFlow's writer, and exits with 1 if a target is missed."""

import argparse
import functools
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import tensorflow as tf

import fastread as fr
from bench.comparison import Row, show
from bench.workloads import FEATURE_LISTS, WORKLOADS

_TARGETS = {"write": 1, "write, bytes": 1}
_TABULAR_BATCH_TARGET = 20
_CASES = {  # The workload, the file's ending, and the rows in a batch.
    "tabular": ("tabular", "", 4096),
    "tabular@64": ("tabular", "@64", 4096),
    "tabular.gz": ("tabular", ".gz", 4096),
    "tokens": ("tokens", "", 256),
    "raw256": ("raw256", "", 32),
}


@dataclass(frozen=True)
class Batch:
    """The same rows in the form that each side takes."""

    rows: list[dict[str, Any]]
    columns: dict[str, Any]
    records: list[bytes]


Side = Callable[[str, Batch, int], None]


def _batch(name: str, size: int) -> Batch:
    workload = replace(WORKLOADS[name], distinct=size)
    rows = list(workload.rows())
    columns: dict[str, Any] = {key: [row[key] for row in rows] for key in rows[0]}
    for key, values in columns.items():
        columns[key] = values if isinstance(values[0][0], bytes) else np.array(values)
    return Batch(rows, columns, list(workload.serialized()))


def _tf_writer(path: str) -> Any:
    return tf.io.TFRecordWriter(path, "GZIP" if path.endswith(".gz") else "")


def _tf_examples(path: str, batch: Batch, repeats: int) -> None:
    """Builds each Example in place, which spares the copies that the constructors make."""
    kinds = {key: FEATURE_LISTS[type(values[0])] for key, values in batch.rows[0].items()}
    with _tf_writer(path) as writer:
        for row in batch.rows * repeats:
            example = tf.train.Example()
            features = example.features.feature
            for key, values in row.items():
                getattr(features[key], kinds[key]).value.extend(values)
            writer.write(example.SerializeToString())


def _tf_one_example(path: str, batch: Batch, repeats: int) -> None:
    """Keeps one Example, and overwrites its values. That needs rows of one shape."""
    example = tf.train.Example.FromString(batch.records[0])
    lists = [
        getattr(example.features.feature[key], FEATURE_LISTS[type(values[0])]).value
        for key, values in batch.rows[0].items()
    ]
    with _tf_writer(path) as writer:
        for row in batch.rows * repeats:
            for stored, values in zip(lists, row.values(), strict=True):
                if len(values) == 1:
                    stored[0] = values[0]
                else:
                    stored[:] = values
            writer.write(example.SerializeToString())


def _write_each(open_writer: Callable[[str], Any], form: str) -> Side:
    def side(path: str, batch: Batch, repeats: int) -> None:
        with open_writer(path) as writer:
            for record in getattr(batch, form) * repeats:
                writer.write(record)

    return side


def _sides(*, durable: bool) -> dict[str, Side]:
    open_writer = functools.partial(fr.Writer, durable=durable)

    def write_batches(path: str, batch: Batch, repeats: int) -> None:
        with open_writer(path) as writer:
            for _ in range(repeats):
                writer.write_batch(batch.columns)

    ours = {
        "write": _write_each(open_writer, "rows"),
        "write, bytes": _write_each(open_writer, "records"),
        "write_batch": write_batches,
    }
    return {f"{name}{', synced' * durable}": side for name, side in ours.items()}


# TensorFlow does not wait for the disk, so the targets are for a Writer that does not either.
_SIDES: dict[str, Side] = {
    "TensorFlow": _tf_examples,
    "TensorFlow, one Example": _tf_one_example,
    "TensorFlow, bytes": _write_each(_tf_writer, "records"),
    **_sides(durable=False),
    **_sides(durable=True),
}


def _rate(name: str, batch: Batch, repeats: int, ending: str, args: argparse.Namespace) -> float:
    """Returns rows a second, from opening the file to closing it."""
    with tempfile.TemporaryDirectory(dir=args.folder) as folder:
        path = os.path.join(folder, f"out{ending}")
        start = time.perf_counter()
        _SIDES[name](path, batch, repeats)
        seconds = time.perf_counter() - start
        first = fr.tfrecords(path, fr.Record())[0] if repeats == 1 else batch.records[0]
        if tf.train.Example.FromString(first) != tf.train.Example.FromString(batch.records[0]):
            raise ValueError(f"{name} wrote another record than the workload has")
    return len(batch.rows) * repeats / seconds


def _measure(case: str, args: argparse.Namespace) -> Iterator[Row]:
    """Yields each side's rate, and its ratio over TensorFlow's faster way with the same input."""
    workload, ending, size = _CASES[case]
    batch = _batch(workload, size)
    first = {name: _rate(name, batch, 1, ending, args) for name in _SIDES}
    runs: dict[str, list[float]] = {name: [] for name in _SIDES}
    for _ in range(args.rounds):
        for name, rates in runs.items():
            repeats = max(2, round(args.seconds * (rates[0] if rates else first[name]) / size))
            rates.append(_rate(name, batch, repeats, ending, args))
    rate = {name: statistics.median(rates) for name, rates in runs.items()}
    targets = _TARGETS | ({"write_batch": _TABULAR_BATCH_TARGET} if case == "tabular" else {})
    for name, own in rate.items():
        peers = ["TensorFlow, bytes"] if "bytes" in name else list(_SIDES)[:2]
        ratio = own / max(rate[peer] for peer in peers)
        target = targets.get(name, 0)
        yield Row(
            f"{case}, {name}", f"{ratio:.2f}: {own:,.0f} rows/s", str(target or ""), ratio >= target
        )


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.writing", description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", help=f"any of {', '.join(_CASES)} (default: all)")
    add("--rounds", type=int, default=3, help="runs of each side (default: 3)")
    add("--seconds", type=float, default=0.25, help="about this long in each run (default: 0.25)")
    add("--folder", help="where the files go (default: the temporary folder)")
    args = parser.parse_args()
    if unknown := [case for case in args.cases if case not in _CASES]:
        parser.error(f"unknown case {unknown[0]!r}; choose from {', '.join(_CASES)}")
    return show(row for case in args.cases or _CASES for row in _measure(case, args))


if __name__ == "__main__":
    sys.exit(main())
