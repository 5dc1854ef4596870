"""The order of `take(fn)`, and the lists of rows that its function gives."""

import array
import contextlib
import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastread._base.checks import whole_number
from fastread._base.notes import noted
from fastread._base.numbers import as_array
from fastread._plan import Node
from fastread._plan.shared_array import SharedArray
from fastread._rows.orders import Order
from fastread._rows.row_numbers import expect_room_for_rows


@dataclass
class RowList:
    """One epoch's row numbers, or only their count and hash."""

    rows: int
    digest: str
    numbers: SharedArray | None = None


class Chosen(Order, kind="chosen"):
    """The rows that the user's function lists for each epoch."""

    def __init__(
        self, function: Callable[[int, np.random.Generator], Any], rows: Any, base_rows: int
    ) -> None:
        self.function = function
        # The engine is given each epoch's list as it comes; see `node_of`. 0 rows is any number.
        self.node = {
            "kind": "list",
            "rows": 0 if rows is None else whole_number("rows", rows, 1, 2**62),
            "base_rows": base_rows,
        }

    @property
    def made_by(self) -> str:
        return "take(fn)"

    @property
    def is_sized(self) -> bool:
        return bool(self.node["rows"])

    @property
    def rows(self) -> int:
        if not self.is_sized:
            raise TypeError(
                "take(fn) has no length, since each epoch is as long as fn's list; if all are "
                "equally long, say so with take(fn, rows=...)"
            )
        return super().rows

    def node_of(self, listed: RowList) -> Node:
        """Returns the plan's order for an epoch that has this list."""
        dtype = listed.numbers and listed.numbers.array.dtype.name
        return {**self.node, "rows": listed.rows, "dtype": dtype, "shared": listed.numbers}

    def call(self, seed: int, epoch: int) -> RowList:
        """Calls the function, and checks its list."""
        key = np.random.SeedSequence(seed % 2**64, spawn_key=(epoch,))
        try:
            given = self.function(epoch, np.random.Generator(np.random.PCG64(key)))
            if isinstance(given, Iterator) or _is_sampler(given):
                given = list(given)
        except Exception as error:
            raise noted(error, "take's function", f"epoch {epoch}")  # noqa: B904
        numbers = self._checked(given, f"take's function gave, for epoch {epoch},")
        digest = hashlib.sha256(numbers.data).hexdigest()[:16]
        return RowList(len(numbers), digest, SharedArray(numbers))

    def _checked(self, given: Any, gave: str) -> NDArray[np.unsignedinteger[Any]]:
        count, numbers = self.node["base_rows"], _whole_numbers(given, gave)
        if self.is_sized and len(numbers) != self.rows:
            raise ValueError(
                f"{gave} {len(numbers):,} indices, but take has rows={self.rows}; return that "
                "many, or leave rows= out for epochs of any length"
            )
        low, high = int(numbers.min(initial=0)), int(numbers.max(initial=0))
        if len(numbers) and (low < -count or high >= count):
            at = int(np.argmax((numbers >= count) | (low < 0 and numbers < -count)))
            raise IndexError(
                f"{gave} the index {numbers[at]} at position {at}, which is out of range for "
                f"{count} rows; return numbers of rows of the source that take was called on"
            )
        if low < 0:
            numbers = numbers.astype(np.int64) % count
        return numbers.astype("<u4" if count <= 2**32 else "<u8")


def _is_sampler(given: Any) -> bool:
    """Says whether an object can only be iterated, as PyTorch's samplers can."""
    indexable = hasattr(given, "__getitem__") or hasattr(given, "__array__")
    return hasattr(given, "__iter__") and not indexable and not isinstance(given, set | frozenset)


def _whole_numbers(given: Any, gave: str) -> NDArray[Any]:
    cure = "return a flat list or array of row numbers"
    if isinstance(given, set | frozenset):
        raise TypeError(f"{gave} a set, which has no order; return sorted(indices)")
    if given is None or isinstance(given, str | bytes | Mapping):
        raise TypeError(f"{gave} {'None' if given is None else type(given).__name__}; {cure}")
    if isinstance(given, range):
        expect_room_for_rows(len(given), "take")
        return np.arange(given.start, given.stop, given.step)
    if isinstance(given, list | tuple) and given and type(given[0]) is int:
        # This is four times as fast as NumPy's conversion, which takes whatever it refuses.
        with contextlib.suppress(TypeError, OverflowError):
            return np.frombuffer(array.array("L", given), "L")
    try:
        numbers = as_array(given)
    except ValueError:
        raise TypeError(
            f"{gave} lists of several lengths; {cure}, as np.concatenate does"
        ) from None
    if numbers.ndim != 1:
        cure += ", as indices.ravel() does" * (numbers.ndim > 1)
        raise TypeError(f"{gave} the shape {numbers.shape}; {cure}")
    if not numbers.size:
        return np.empty(0, np.int64)
    huge = numbers.dtype == object and all(type(number) is int for number in numbers)
    if (numbers.dtype.kind not in "iu" and not huge) or np.ma.is_masked(given):
        cure += ", as np.flatnonzero(mask) does" * (numbers.dtype == bool)
        raise TypeError(f"{gave} {numbers.dtype.name} or missing values; {cure}")
    return numbers
