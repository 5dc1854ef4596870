"""Table: the labels or columns that the user gives along with a list of files."""

from dataclasses import dataclass, field
from typing import Any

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
    def of(values: Any, rows: int) -> "Table | None":
        """Returns `None` unless `values` make one array of numbers or strings, `rows` long."""
        try:
            array = number_array(values, keep_bfloat16=True)
            if array.dtype.kind in "OSU":
                array = exact_array("values", values, "bytes")
            else:
                dtype = number_type("values", array.dtype.newbyteorder("="))
                array = array.astype(dtype, copy=False)
        except ValueError:
            return None
        return Table(array) if array.shape[:1] == (rows,) else None

    def _leaves(self, context: Context) -> Leaf:
        dtype = "bytes" if self.values.dtype == object else self.values.dtype.name
        shape = self.values.shape[1:]
        column = {"kind": "table", "dtype": dtype, "shape": shape, "shared": self._shared}
        return Leaf((column,), dtype, shape)
