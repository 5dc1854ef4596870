"""Orders that a source can have, in place of giving each of its rows once in every epoch."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastread._base.checks import whole_number
from fastread._base.numbers import as_array, holds_numbers
from fastread._pickles import Pickled
from fastread._plan import Node


class Order(Pickled):
    """Picks an epoch's rows anew each epoch. The engine's order of the same kind does the work."""

    node: Node
    """The plan's `order` node."""

    @property
    def made_by(self) -> str:
        """The call that makes such an order, for messages."""
        return str(self.node["kind"])

    @property
    def is_sized(self) -> bool:
        """Whether all epochs have `rows` rows. If not, `rows` raises TypeError."""
        return True

    @property
    def rows(self) -> int:
        """How many rows an epoch has."""
        return int(self.node["rows"])

    def identity(self) -> bytes:
        """Tells this order from others in a saved state."""
        return digest_of(self.node)


def digest_of(node: Node) -> bytes:
    """Returns a hash of the values in an order's node, and in any nodes within it."""
    digest = hashlib.sha256()
    for _, value in sorted(node.items()):
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, Mapping):
                digest.update(digest_of(item))
            else:
                digest.update(item if isinstance(item, bytes) else f"{item};".encode())
    return digest.digest()


class Sample(Order, kind="sample"):
    """Rows drawn with replacement, by weight."""

    def __init__(self, weights: Any, rows: int | None, source_rows: int) -> None:
        array = _checked_weights(weights, source_rows)
        # A power of two changes no ratio, and keeps the engine's sum of them finite and normal.
        scaled = np.ldexp(array, -np.frexp(array.max())[1])
        self.node = {
            "kind": "sample",
            "rows": source_rows if rows is None else whole_number("rows", rows, 1, 2**62),
            "weights": scaled.astype("<f8").tobytes(),
        }


def _checked_weights(weights: Any, rows: int) -> NDArray[np.float64]:
    if isinstance(weights, range) and weights[: rows + 1] != weights:
        raise ValueError(f"weights is {weights}, but the source has {rows} rows; give one for each")
    array = as_array(weights)
    if not holds_numbers(array) or np.ma.is_masked(weights):
        raise TypeError(f"weights must all be numbers, not {array.dtype.name} or missing values")
    if array.shape != (rows,):
        raise ValueError(
            f"weights has the shape {array.shape}, but the source has {rows} rows; give one weight "
            "for each row, as with class_weights[labels]"
        )
    array = array.astype(np.float64)
    if (wrong := np.flatnonzero(~(np.isfinite(array) & (array >= 0)))).size:
        raise ValueError(
            f"weights[{wrong[0]}] is {array[wrong[0]]}; give finite weights of 0 or more"
        )
    if not array.any():
        raise ValueError("no row has a weight above 0, so none can be drawn; check the weights")
    return array
