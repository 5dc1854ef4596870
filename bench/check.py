"""Checking that the sides give the same rows, before any is timed."""

import zlib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.packs import Packs, check_packs
from bench.photos import PhotoWorkload
from bench.png import Pngs
from bench.sides import Side, sides_of
from bench.workloads import Workload


def _as_numbers(column: Any) -> NDArray[Any]:
    """A ragged row or a string becomes its checksum."""
    rows: Any
    if hasattr(column, "as_tensor"):  # DALI's batch.
        return np.asarray(column.as_tensor())
    if hasattr(column, "row_splits"):
        rows = np.split(np.asarray(column.values), np.asarray(column.row_splits)[1:-1])
    elif (rows := np.asarray(column)).dtype != object:
        return np.asarray(rows)
    return np.array(list(map(zlib.crc32, rows)), np.uint32)


def fingerprint(batches: Iterable[dict[str, Any]]) -> tuple[Any, NDArray[np.uint32]]:
    """Returns the columns' types and shapes, and a hash of every row, sorted."""
    schemas, hashes = set(), []
    weights: dict[str, NDArray[Any]] = {}
    rng = np.random.default_rng(0)
    for batch in batches:
        columns = {key: _as_numbers(batch[key]) for key in sorted(batch)}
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


def check_pictures(workload: PhotoWorkload, sides: Mapping[str, Side]) -> None:
    """Raises unless each side gives about the same pictures, as decoders and filters differ.

    Each image is reduced to 4x4 blocks. One epoch's average of those must agree to 3 levels, which
    allows for random crops, and so must their spread. Fixed crops must also each have a twin.
    """
    scale = np.array(workload.features["image"].std)
    found = {}
    for name, side in sides.items():
        blocks, schemas = [], set()
        for batch in side(workload, 1):
            images = batch["image"]
            images = np.asarray(
                images.as_cpu().as_tensor() if hasattr(images, "as_cpu") else images
            )
            schemas.add((str(images.dtype), images.shape[1:]))
            rows, height, width, _ = images.shape
            even = images[:, : height // 4 * 4, : width // 4 * 4]
            blocks.append(even.reshape(rows, 4, height // 4, 4, -1, 3).mean((2, 4)) * scale)
        found[name] = schemas, np.concatenate(blocks).reshape(-1, 48)
    reference, (schema, expected) = next(iter(found.items()))
    allowed = 3 * max(1, (2048 / workload.records) ** 0.5)
    for name, (other_schema, rows_found) in found.items():
        gaps = [
            np.abs(f(rows_found, axis=0) - f(expected, axis=0)).mean() for f in (np.mean, np.std)
        ]
        if workload.features["image"].crop != "random":
            gaps += [np.abs(expected - row).mean(1).min() for row in rows_found[:256]]
        if other_schema != schema or len(rows_found) < workload.records or max(gaps) > allowed:
            raise ValueError(f"{workload.name}: {name} and {reference} give different images")


def check(workload: Workload) -> None:
    """Raises unless one shuffled epoch from each side holds the same rows, each as often."""
    if isinstance(workload, PhotoWorkload) and not isinstance(workload, Pngs):
        check_pictures(workload, sides_of(workload))
        return
    if isinstance(workload, Packs):
        check_packs(workload, sides_of(workload))
        return
    results = {name: fingerprint(side(workload, 1)) for name, side in sides_of(workload).items()}
    reference, (schema, hashes) = results.popitem()
    if len(hashes) != workload.records:
        raise ValueError(
            f"{workload.name}: {reference} gave {len(hashes)} of {workload.records} rows"
        )
    for name, (other_schema, other_hashes) in results.items():
        if other_schema != schema or not np.array_equal(other_hashes, hashes):
            raise ValueError(f"{workload.name}: {name} and {reference} give different rows")
