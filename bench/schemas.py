"""Workloads that show whether the speed carries over to other records."""

from dataclasses import replace

import numpy as np

import fastread as fr
from bench.workloads import WORKLOADS, Row

_WIDE = {f"features/group{n // 20}/value{n}": n % 3 == 0 for n in range(500)}


def _string_row(rng: np.random.Generator) -> Row:
    return {f"text{n}": [rng.bytes(int(rng.integers(4, 12 * n + 8)))] for n in range(10)}


def _ragged_row(rng: np.random.Generator) -> Row:
    return {f"ids{n}": rng.integers(10**6, size=rng.integers(1, 50)).tolist() for n in range(8)}


def _wide_row(rng: np.random.Generator) -> Row:
    return {key: [rng.random() if real else int(rng.integers(1000))] for key, real in _WIDE.items()}


_TABULAR = replace(WORKLOADS["tabular"], target=None)
_SMALL = replace(_TABULAR, batch_size=1024, copies=16)
_WIDE_FEATURES = {key: fr.Float() if real else fr.Int64() for key, real in _WIDE.items()}
_ALL = replace(_SMALL, name="wide", make_row=_wide_row, distinct=1024, features=_WIDE_FEATURES)

SCHEMA_WORKLOADS = {
    workload.name: workload
    for workload in (
        replace(
            _SMALL,
            name="strings",
            target=5,
            make_row=_string_row,
            features={f"text{n}": fr.Bytes() for n in range(10)},
        ),
        replace(
            _SMALL,
            name="ragged",
            target=5,
            make_row=_ragged_row,
            features={f"ids{n}": fr.Int64((None,)) for n in range(8)},
        ),
        _ALL,
        replace(_ALL, name="few-of-wide", features=dict(list(_WIDE_FEATURES.items())[::100])),
        replace(_TABULAR, name="any-order", any_order=True),
        replace(_TABULAR, name="small-batch", target=2, batch_size=32, copies=8),
    )
}
