"""Stacking the rows that a map's function has returned into a batch."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fastread._base.checks import as_bytes, exact_array
from fastread._base.numbers import as_array, holds_text, number_array
from fastread._base.ragged import Ragged
from fastread._layout.layout import Layout
from fastread._layout.nests import flattened, tuple_like
from fastread._stages.padding import Inputs, padded, source_leaf


class MappedRow(NamedTuple):
    """What the function returned for a row, the row's place for errors, and its leaves' values."""

    value: Any
    place: str
    inputs: list[Any]


def stack_rows(layout: Layout, rows: list[MappedRow]) -> Any:
    """Returns the rows as a batch. An entry stays ragged or padded if its feature was."""
    if not rows:
        raise IndexError("a source with a map gives no empty batch, since no row shows its types")
    values, places, inputs = map(list, zip(*rows, strict=True))
    batch = _stack(layout, values, places, Inputs(layout.leaves, inputs), ())
    if layout.valid_leaf is not None:
        _expect_padding_marked(batch, np.array([row[layout.valid_leaf] for row in inputs]))
    return batch


def _expect_padding_marked(batch: Any, valid: Any) -> None:
    """Raises ValueError unless some entry of bools is False in every row that is not valid."""
    arrays = flattened(batch)
    marks = (each for each in arrays if isinstance(each, np.ndarray) and each.dtype == bool)
    if all(mark[~valid].any() for mark in marks):
        raise ValueError(
            "after map, no entry tells the rows that remainder='pad' adds from real ones; return "
            "the row's Valid() value from the function, as a bool"
        )


def _stack(
    layout: Layout, values: list[Any], places: list[str], inputs: Inputs, path: tuple[Any, ...]
) -> Any:
    where = "".join(f"[{name!r}]" for name in path)

    def inner(name: Any) -> Any:
        return _stack(layout, [value[name] for value in values], places, inputs, (*path, name))

    def agree(describe: Any, cure: str) -> None:
        for value, place in zip(values, places, strict=True):
            if describe(value) != describe(values[0]):
                raise ValueError(
                    f"after map, row{where} has {describe(value)} for {place}, but "
                    f"{describe(values[0])} for {places[0]}; {cure}"
                )

    agree(_entries, "return the same structure for every row")
    first = values[0]
    if isinstance(first, Mapping):
        return {name: inner(name) for name in first}
    if isinstance(first, tuple):
        return tuple_like(first, [inner(number) for number in range(len(first))])
    if first is None:
        raise TypeError(f"map's function gave None for {places[0]}; it must return the row")
    values = [_array(value, keeps_str=layout.has_text) for value in values]
    if len({getattr(value, "dtype", None) for value in values}) > 1:
        values = _of_one_type(values, where)
    leaf = source_leaf(layout.leaves, layout.leaf_at.get(path), values, inputs)
    ragged = isinstance(values[0], Ragged) or bool(leaf and leaf.levels and values[0].ndim)
    if leaf and leaf.pad is not None and getattr(values[0], "ndim", 0) > ragged:
        layout.padded_after_map.add(path)
        values = padded(values, int(ragged), leaf, where)
    if ragged:
        return Ragged(_joined(values), _splits([len(value) for value in values]))
    agree(lambda array: f"the shape {array.shape}", "resize or pad it in the function")
    return np.stack(values)


def _entries(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"the keys {sorted(map(repr, value))}"
    return f"{len(value)} entries" if isinstance(value, tuple) else "one value"


def _array(value: Any, *, keeps_str: bool) -> Any:
    if isinstance(value, Ragged):
        return value
    if isinstance(value, str | bytes):
        return np.array(_string(value, keeps_str=keeps_str), dtype=object)
    if not holds_text(value):
        is_list = isinstance(value, list)
        array = number_array(value, keep_bfloat16=True) if is_list else as_array(value)
        if array.dtype.kind not in "SU":
            return array
    encoded = exact_array("after map, each item of a list that holds text", value, "bytes")
    return np.array(value, dtype=object) if keeps_str else encoded


def _string(value: str | bytes, *, keeps_str: bool) -> str | bytes:
    return str(value) if keeps_str and isinstance(value, str) else as_bytes(value)


def _of_one_type(arrays: list[Any], where: str) -> list[Any]:
    """Gives the arrays one dtype. NumPy alone would round large integers by making them floats."""
    if not all(isinstance(array, np.ndarray) and array.dtype != object for array in arrays):
        return arrays
    arrays = [number_array(array) for array in arrays]
    filled = [array for array in arrays if array.size]
    if not any(array.dtype.kind in "iu" and array.itemsize == 8 for array in filled):
        return arrays
    try:
        dtype = number_array([item for array in filled for item in array.ravel().tolist()]).dtype
    except ValueError as error:
        raise ValueError(f"after map, row{where} cannot be stacked: {error}") from None
    return [array.astype(dtype) for array in arrays]


def _joined(rows: list[Any]) -> Any:
    if not isinstance(rows[0], Ragged):
        return np.concatenate([row for row in rows if len(row)] or rows[:1])
    lengths = np.concatenate([row.row_lengths() for row in rows])
    return Ragged(_joined([row.values for row in rows]), _splits(lengths))


def _splits(lengths: Any) -> Any:
    return np.concatenate([np.zeros(1, np.int64), np.cumsum(lengths, dtype=np.int64)])
