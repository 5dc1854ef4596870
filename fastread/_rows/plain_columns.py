"""NumPy arrays and Python lists as the columns of a table. cpp/table/level.h explains levels."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastread._base.checks import as_bytes, number_type
from fastread._base.numbers import as_array, number_array
from fastread._base.ragged import Ragged
from fastread._rows.array_views import reach_of

Level = dict[str, Any]
"""A level's node in the plan, with arrays in place of the numbers of its buffers."""
PlainColumn = dict[str, Any]
"""A column's `name`, and either its `levels` or the `problem` that keeps it from being read."""

_MOST_LEVELS = 64  # As in the engine.
_KIND_OF_STRINGS = {"S": "padded_bytes", "U": "utf32", "V": "fixed_bytes"}
_TEXT = (str, bytes, bytearray, memoryview)


def plain_columns(name: str, values: Any) -> list[PlainColumn]:
    """Returns the column, or one for each field if it has fields. Arrays are not copied."""
    is_list = isinstance(values, Sequence | Ragged) and not isinstance(values, _TEXT)
    if not (is_list or np.ndim(values if hasattr(values, "ndim") else as_array(values))):
        raise TypeError(
            f"the column {name!r} must be an array or a list with an entry for each row, not "
            f"{type(values).__name__}"
        )
    return list(_columns(name, values, []))


def column_node(column: PlainColumn, buffers: list[NDArray[Any]], *, packed: bool) -> Level:
    """Returns the column's node, and appends its arrays to `buffers`: with `packed`, in C order."""

    def level_node(level: Level) -> Level:
        node = dict(level)
        for field, value in level.items():
            if isinstance(value, np.ndarray):
                node[field] = len(buffers)
                buffers.append(np.ascontiguousarray(value) if packed else value)
        if "data" in level and level["kind"] not in ("list", "strings"):
            array = buffers[node["data"]]
            node.update(start=reach_of(array)[0], shape=array.shape, strides=array.strides)
            node["swapped"] = not array.dtype.isnative
        return node

    return {**column, "levels": [level_node(level) for level in column.get("levels", ())]}


def _columns(name: str, values: Any, outer: list[Level]) -> Iterator[PlainColumn]:
    """Yields the columns in `values`, which are the entries that the `outer` levels point to."""
    if len(outer) >= _MOST_LEVELS or name.count("/") >= _MOST_LEVELS:
        raise ValueError(f"the column {name[:80]!r} is nested over {_MOST_LEVELS} deep; flatten it")
    if isinstance(values, Ragged):
        splits = as_array(values.row_splits)
        if splits.ndim != 1 or not splits.size or splits.dtype.kind not in "iu":
            raise ValueError(f"the row_splits of {name!r} must be a flat array of integers")
        offsets = np.ascontiguousarray(splits, np.int64)
        level = {"kind": "list", "length": len(offsets) - 1, "data": offsets}
        return _columns(name, values.values, [*outer, level])
    if isinstance(values, Sequence):
        return _columns_of_items(name, list(values), outer)
    array = values if isinstance(values, np.ma.MaskedArray) else as_array(values)
    if array.dtype.names:
        fields = ((f"{name}/{field}", array[field]) for field in array.dtype.names)
        return itertools.chain.from_iterable(_columns(*field, outer) for field in fields)
    lengths = itertools.accumulate(array.shape, lambda left, right: left * right)
    levels = outer + [
        {"kind": "fixed_list", "length": length, "width": width}
        for length, width in zip(lengths, array.shape[1:], strict=False)
    ]
    if array.dtype.kind in "OT":
        return _columns_of_items(name, array.ravel().tolist(), levels)
    valid = ~np.ma.getmaskarray(array) if np.ma.is_masked(array) else None
    return iter([_column_of_array(name, np.asarray(array), levels, valid)])


def _column_of_array(
    name: str, array: NDArray[Any], outer: list[Level], valid: NDArray[np.bool_] | None
) -> PlainColumn:
    dtype = array.dtype
    leaf = {"length": array.size, "data": array, **_nulls(valid)}
    if dtype.kind in "mM":
        leaf.update(kind="numbers", dtype="int64", nat=True)
    elif dtype.kind in _KIND_OF_STRINGS and issubclass(dtype.type, np.flexible):
        leaf.update(kind=_KIND_OF_STRINGS[dtype.kind], width=dtype.itemsize)
    else:
        try:
            native = dtype if dtype.isnative else dtype.newbyteorder("=")
            leaf.update(kind="numbers", dtype=number_type(name, native))
        except ValueError:
            return {"name": name, "problem": f"holds {dtype} values; cast it to floats or integers"}
    return {"name": name, "levels": [*outer, leaf]}


def _columns_of_items(name: str, items: list[Any], outer: list[Level]) -> Iterator[PlainColumn]:
    kinds = set(map(type, items))
    if any(map(_may_mark_a_gap, kinds)) and not all(map(_is_number_or_none, kinds)):
        items = [None if _marks_a_gap(item) else item for item in items]
        kinds = set(map(type, items))
    valid = np.array([item is not None for item in items]) if type(None) in kinds else None
    kinds.discard(type(None))
    if np.ndarray in kinds and any(getattr(item, "ndim", 1) == 0 for item in items):
        items = [item[()] if isinstance(item, np.ndarray) else item for item in items]
        kinds = set(map(type, items)) - {type(None)}

    def filled(stand_in: Any) -> list[Any]:
        return items if valid is None else [stand_in if item is None else item for item in items]

    if all(issubclass(kind, _TEXT) for kind in kinds):
        strings = list(map(as_bytes, filled(b"")))
        joined = np.frombuffer(b"".join(strings), np.uint8)
        leaf = {"kind": "strings", "more": joined, **_offsets(strings), **_nulls(valid)}
        yield {"name": name, "levels": [*outer, leaf]}
    elif all(issubclass(kind, Mapping) for kind in kinds):
        rows = filled({})
        for field in dict.fromkeys(itertools.chain.from_iterable(rows)):
            yield from _columns(f"{name}/{field}", [row.get(field) for row in rows], outer)
    elif all(issubclass(kind, int | float | np.generic) for kind in kinds):
        try:
            array = number_array(filled(next(filter(_is_given, items))), keep_bfloat16=True)
        except ValueError as error:
            yield {"name": name, "problem": f"cannot be read: {error}"}
        else:
            yield _column_of_array(name, array, outer, valid)
    elif all(map(_is_list_type, kinds)):
        lists = filled(())
        level = {"kind": "list", **_offsets(lists), **_nulls(valid)}
        yield from _columns(name, _joined(lists), [*outer, level])
    else:
        found = " and ".join(sorted(kind.__name__ for kind in kinds))
        yield {"name": name, "problem": f"holds {found} values; give numbers, strings or lists"}


def _is_number_or_none(kind: type) -> bool:
    return issubclass(kind, int | float | np.number | np.bool_ | None)


def _may_mark_a_gap(kind: type) -> bool:
    return issubclass(kind, float | np.floating) or kind.__name__ == "NAType"


def _marks_a_gap(item: Any) -> bool:
    """Says whether the item is what pandas has in an empty cell: NaN, or `pd.NA`."""
    return _may_mark_a_gap(type(item)) and (type(item).__name__ == "NAType" or math.isnan(item))


def _is_given(item: Any) -> bool:
    return item is not None


def _is_list_type(kind: type) -> bool:
    is_array = hasattr(kind, "__array__") and hasattr(kind, "__len__")
    return (is_array or issubclass(kind, Sequence | Ragged)) and not issubclass(kind, _TEXT)


def _joined(lists: list[Any]) -> Any:
    """Returns the items of all the lists: as one array, if they are arrays that can be joined."""
    lists = [np.asanyarray(each) if hasattr(each, "__array__") else each for each in lists]
    # An empty array's type counts only if there is no other, since np.array([]) holds floats.
    typed = [each for each in lists if len(each)] or [e for e in lists if hasattr(e, "dtype")]
    if {type(each) for each in typed} <= {np.ndarray, np.memmap}:
        forms = {(each.dtype, each.shape[1:]) for each in typed}
        if len(forms) == 1:
            return np.concatenate(typed)
    masked = np.ma.MaskedArray
    return [item for each in lists for item in (each.tolist() if type(each) is masked else each)]


def _offsets(items: list[Any]) -> Level:
    offsets = np.zeros(len(items) + 1, np.int64)
    np.cumsum(np.fromiter(map(len, items), np.int64, len(items)), out=offsets[1:])
    return {"length": len(items), "data": offsets}


def _nulls(valid: NDArray[np.bool_] | None) -> Level:
    return {} if valid is None else {"valid": np.packbits(valid, bitorder="little")}
