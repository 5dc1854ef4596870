"""Encoding the plan that the engine is given. docs/formats.md lists its fields."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastread import _native
from fastread._base.checks import as_bytes
from fastread._plan.shared_array import SharedArray
from fastread._plan.shared_words import SharedWords

VERSION = 2

Node = Mapping[str, Any]


def encode_plan(plan: Node) -> bytes:
    """Encodes the top of a plan, with its version."""
    return _encode({"version": VERSION, **plan})


def encode_elements(array: NDArray[Any]) -> list[bytes] | bytes:
    """Returns an array's elements as a plan holds them: a list of strings, or packed numbers."""
    return list(array.flat) if array.dtype == object else array.tobytes()


def _encode(node: Node) -> bytes:
    fields = {name.encode(): _values(value) for name, value in node.items() if value is not None}
    return _native.encode_example(fields)


def _values(value: Any) -> list[bytes] | NDArray[np.int64] | None:
    if isinstance(value, SharedArray):
        value = value.native.number
    if isinstance(value, SharedWords):
        value = value.name
    if isinstance(value, np.ndarray | float):
        return np.ascontiguousarray(value, np.float64).view(np.int64)
    items = value if isinstance(value, list | tuple) else [value]
    if not items:
        return None
    if all(isinstance(item, int | np.bool_) for item in items):
        return np.array(items, np.int64)
    return [_encode(item) if isinstance(item, Mapping) else as_bytes(item) for item in items]
