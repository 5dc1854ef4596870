"""Checking that the sides give the same rows, before any is timed."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.sides import SIDES
from bench.workloads import Workload


def fingerprint(batches: Iterable[dict[str, Any]]) -> tuple[Any, NDArray[np.uint32]]:
    """Returns the columns' types and shapes, and a hash of every row, sorted."""
    schemas, hashes = set(), []
    weights: dict[str, NDArray[Any]] = {}
    rng = np.random.default_rng(0)
    for batch in batches:
        columns = {key: np.asarray(batch[key]) for key in sorted(batch)}
        schemas.add(tuple((key, str(a.dtype), a.shape[1:]) for key, a in columns.items()))
        total: NDArray[Any] = np.zeros(1, np.uint32)
        for key, array in columns.items():
            words = array.reshape(len(array), -1).view(np.uint32)
            if key not in weights:
                # Odd, so that a change to any one word changes the sum.
                weights[key] = rng.integers(2**32, size=words.shape[1], dtype=np.uint32) | 1
            total = total + np.einsum("ij,j->i", words, weights[key])
        hashes.append(total)
    return schemas, np.sort(np.concatenate(hashes))


def check(workload: Workload) -> None:
    """Raises unless one shuffled epoch from each side holds the same rows, each as often."""
    results = {name: fingerprint(side(workload, 1)) for name, side in SIDES.items()}
    reference, (schema, hashes) = results.popitem()
    if len(hashes) != workload.records:
        raise ValueError(
            f"{workload.name}: {reference} gave {len(hashes)} of {workload.records} rows"
        )
    for name, (other_schema, other_hashes) in results.items():
        if other_schema != schema or not np.array_equal(other_hashes, hashes):
            raise ValueError(f"{workload.name}: {name} and {reference} give different rows")
