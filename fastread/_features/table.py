"""Table: the labels or columns that the user gives along with a list of files."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastread._base.checks import exact_array, number_type
from fastread._base.numbers import number_array
from fastread._features.context import Context
from fastread._pickles import Pickled
from fastread._plan.leaf import Leaf
from fastread._plan.shared_array import SharedArray


@dataclass(frozen=True, eq=False)
class Table(Pickled, kind="table"):
    """An array with an entry for each row. In a nest of features it acts as one of them."""

    values: NDArray[Any]
    classes: tuple[str, ...] = ()
    """For the labels of an image folder, the class that each number stands for."""
    _shared: SharedArray = field(init=False, repr=False)

    def __post_init__(self) -> None:
        shared = SharedArray(self.values)
        vars(self).update(_shared=shared, values=shared.array)

    def __getstate__(self) -> dict[str, Any]:
        return {"values": self.values, "classes": self.classes}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Table.__init__(self, **state)

    @staticmethod
    def of(name: str, values: Any, rows: int) -> "Table":
        """Checks that `values` are numbers or strings, with `rows` entries."""
        try:
            array = number_array(values, keep_bfloat16=True)
        except ValueError as error:
            raise ValueError(f"cannot use the column {name!r}: {error}") from None
        if array.dtype.kind in "OSU":
            items = np.array(values, dtype=object)
            if not all(isinstance(item, str | bytes) for item in items.flat):
                raise ValueError(f"the column {name!r} must hold all numbers or all strings")
            array = exact_array(name, items, "bytes")
        else:
            array = array.astype(
                number_type(f"the column {name!r}", array.dtype.newbyteorder("=")), copy=False
            )
        if array.shape[:1] != (rows,):
            raise ValueError(f"the column {name!r} has the shape {array.shape}, for {rows} files")
        return Table(array)

    def _leaves(self, context: Context) -> Leaf:
        dtype = "bytes" if self.values.dtype == object else self.values.dtype.name
        shape = self.values.shape[1:]
        column = {"kind": "table", "dtype": dtype, "shape": shape, "shared": self._shared}
        return Leaf((column,), dtype, shape)
