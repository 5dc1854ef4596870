"""Rows of different lengths."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Ragged:
    """Row `i` is `values[row_splits[i]:row_splits[i + 1]]`. `values` may be `Ragged` too.

    >>> tokens = fr.Ragged(np.array([5, 6, 7]), np.array([0, 2, 2, 3]))
    >>> len(tokens), tokens[0]
    (3, array([5, 6]))
    >>> tokens.to_list()
    [[5, 6], [], [7]]
    """

    values: NDArray[Any] | Ragged
    row_splits: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.row_splits) - 1

    def __getitem__(self, rows: int | slice) -> NDArray[Any] | Ragged:
        """Returns a view of one row, or of a run of rows."""
        if not isinstance(rows, slice):
            if not -len(self) <= operator.index(rows) < len(self):
                raise IndexError(f"row {rows} is out of range for {len(self)} rows")
            row = rows % len(self)
            return self.values[self.row_splits[row] : self.row_splits[row + 1]]
        start, stop, step = rows.indices(len(self))
        if step != 1:
            raise ValueError("a Ragged can only be sliced with a step of 1")
        splits = self.row_splits[start : max(start, stop) + 1]
        return Ragged(self.values[splits[0] : splits[-1]], splits - splits[0])

    def __iter__(self) -> Iterator[NDArray[Any] | Ragged]:
        return (self[row] for row in range(len(self)))

    def row_lengths(self) -> NDArray[np.int64]:
        """Returns the length of each row."""
        return np.diff(self.row_splits)

    def to_list(self) -> list[Any]:
        """Returns the rows as nested lists."""
        return [row.to_list() if isinstance(row, Ragged) else row.tolist() for row in self]
