"""`Loader(group_by=)`: checking the values, and the order that groups rows by them."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastread._base.checks import whole_number
from fastread._base.lazy import lazy
from fastread._base.numbers import as_array, holds_numbers
from fastread._pickles import Pickled
from fastread._plan import Node
from fastread._plan.shared_array import SharedArray
from fastread._rows.mix import Mix
from fastread._rows.orders import Order
from fastread._sources.source import Source

USUAL_GROUP_ROWS = 8192
USUAL_GROUP_BLOCK = 256
NO_GROUPING = {"group_by": None, "group_rows": USUAL_GROUP_ROWS, "group_block": USUAL_GROUP_BLOCK}

_MOST_GROUP_ROWS = 2**24  # As in the engine.


class GroupValues(Pickled, kind="group_values"):
    """A checked `group_by`, in the engine's memory. A loader shares it with its copies."""

    def __init__(self, array: NDArray[Any]) -> None:
        self.shared = SharedArray(array)
        self._latest: tuple[Source, Source] | None = None  # A source, and its grouped form.

    @staticmethod
    def of(values: Any, source: Source) -> "GroupValues":
        """Checks that `values` has a number for each row beneath the source's order."""
        if isinstance(values, GroupValues):
            return values
        order, rows = source._order, source._row_sets[0].native.rows()
        if isinstance(order, Mix) and isinstance(values, Mapping):
            values = _in_order_of(order.names, values)
        names = order.names if isinstance(order, Mix) else ()
        return GroupValues(_checked(values, rows, order.node if order else None, "group_by", names))

    def __getstate__(self) -> dict[str, Any]:
        return {"array": self.shared.array}

    def __setstate__(self, state: dict[str, Any]) -> None:
        GroupValues.__init__(self, **state)

    def __repr__(self) -> str:
        return f"<{len(self.shared.array):,} values>"

    @lazy
    def digest(self) -> str:
        """Tells these values from others in a saved state."""
        digest = hashlib.sha256(self.shared.array.dtype.name.encode())
        digest.update(self.shared.array.data)
        return digest.hexdigest()[:16]

    def grouped(self, source: Source, run: int, block: int) -> Source:
        """Returns the source in grouped order, with random access.

        A loader's copies that read the same source share the result, and so its sorted runs and
        any temporary copy of the records.
        """
        if (latest := self._latest) is None or latest[0] is not source:
            rows = source._order.node["rows"] if source._order else len(source)
            order = _Grouped(source._order, rows, self.shared, run, block)
            self._latest = latest = source, source._with_order(order)
        return latest[1]


class _Grouped(Order):
    def __init__(
        self, beneath: Order | None, rows: int, values: SharedArray, run: int, block: int
    ) -> None:
        self._rows = rows
        self.node = {
            "kind": "group",
            "order": beneath and beneath.node,
            "run": run,
            "block": block,
            "dtype": values.array.dtype.name,
            "shared": values,
        }

    @property
    def rows(self) -> int:
        return self._rows


def order_for_graph(order: Node | None) -> Node | None:
    """Returns a plan's order with any values written out, since another process may load it."""
    if order is None or order["kind"] != "group":
        return order
    return {**order, "shared": None, "values": order["shared"].array.tobytes()}


def group_sizes(group_by: Any, rows: Any, block: Any) -> tuple[int, int]:
    """Checks `group_rows` and `group_block`."""
    rows = whole_number("group_rows", rows, 1, _MOST_GROUP_ROWS)
    block = whole_number("group_block", block, 1, _MOST_GROUP_ROWS)
    if group_by is None and (rows, block) != (USUAL_GROUP_ROWS, USUAL_GROUP_BLOCK):
        raise ValueError("group_rows and group_block say how to group; pass group_by= too")
    return rows, block


def _in_order_of(names: Sequence[str], values: Mapping[Any, Any]) -> list[Any]:
    by_name = {repr(key): each for key, each in values.items()}
    if by_name.keys() != set(names):
        raise ValueError(
            f"group_by has values for {', '.join(by_name)}, but the sources of this mix are "
            f"{', '.join(names)}; give an array for each"
        )
    return [by_name[name] for name in names]


def _checked(
    values: Any, rows: int, order: Node | None, name: str, names: Sequence[str] = ()
) -> NDArray[Any]:
    """Returns one array. `names` are those of the sources of a mix, if they are not numbers."""
    is_nested = isinstance(values, list | tuple) and values and hasattr(values[0], "__len__")
    if is_nested and order is not None and order["kind"] == "mix":
        members = order["members"]
        if len(values) != len(members):
            raise ValueError(
                f"{name} has {len(values)} arrays, but the mix has {len(members)} sources; give "
                "one for each"
            )
        parts = [
            _checked(each, member["base_rows"], member["order"], f"{name}[{own}]")
            for each, member, own in zip(values, members, names or range(len(members)), strict=True)
        ]
        return _narrowed(np.concatenate(parts))
    return _checked_array(values, rows, name, beneath=order and order["kind"])


def _checked_array(values: Any, rows: int, name: str, beneath: Any) -> NDArray[Any]:
    cure = "give one number for each row, as source.lengths(key) does"
    if isinstance(values, str | bytes) or callable(values):
        raise TypeError(f"{name} takes the values themselves, not {values!r}; {cure}")
    if isinstance(values, range) and values[: rows + 1] != values:
        raise ValueError(f"{name} is {values}, but the source has {rows} rows; {cure}")
    try:
        array = as_array(values)
    except ValueError:
        raise ValueError(f"{name} holds lists of several lengths; {cure}") from None
    if not holds_numbers(array) or np.ma.is_masked(values):
        raise TypeError(f"{name} must hold only numbers, not {array.dtype.name} or missing values")
    if array.shape != (rows,):
        where = f" beneath its {'take(fn)' if beneath == 'list' else beneath}" if beneath else ""
        cure += ", or a list with such an array for each source" * (beneath == "mix")
        raise ValueError(
            f"{name} has the shape {array.shape}, but the source has {rows} rows{where}; {cure}"
        )
    array = _narrowed(array)
    if array.dtype.kind == "f" and rows and np.isnan(array.min()):
        raise ValueError(
            f"{name}[{np.isnan(array).argmax()}] is nan, which has no place in a sorted order; "
            "replace it, as with np.nan_to_num"
        )
    return array


def _narrowed(array: NDArray[Any]) -> NDArray[Any]:
    """Returns the same numbers in a type that the engine sorts: for integers, the smallest."""
    if array.dtype.kind not in "biu":
        return array.astype(np.float32 if array.itemsize <= 4 else np.float64, copy=False)
    low, high = int(array.min(initial=0)), int(array.max(initial=0))
    return array.astype(np.min_scalar_type(min(low, -high - 1) if low < 0 else high), copy=False)
