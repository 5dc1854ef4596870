"""Bringing the columns of a batch into the forms that the native encoder takes."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastread._base.checks import as_bytes
from fastread._base.ragged import Ragged
from fastread._writing.values import TEXT, checked_array, native_numbers, with_nulls_as_none

Column = list[Any] | NDArray[Any] | tuple[NDArray[Any], NDArray[np.int64]]
"""A list of rows, a matrix of numbers with a line for each row, or flat numbers with row splits."""


def native_columns(columns: Any) -> dict[bytes, Column]:
    """Returns each column under its full key. A column that cannot be written raises ValueError."""
    if not _has_columns(columns):
        raise TypeError(
            f"write_batch takes a dict of columns, not {type(columns).__name__}; give each array "
            'a key, as in {"label": labels}'
        )
    found: dict[bytes, Column] = {}
    for key, column in _flattened(columns, b""):
        if key in found:
            raise _refusal(key, "two entries have this key")
        found[key] = column
    if not found:
        raise ValueError("write_batch got no columns, so it cannot tell the number of rows")
    return found


def _has_columns(value: Any) -> bool:
    """Says whether the value is a mapping or a pandas DataFrame."""
    return isinstance(value, Mapping) or (hasattr(value, "iloc") and value.ndim == 2)


def _flattened(columns: Any, prefix: bytes) -> Iterator[tuple[bytes, Column]]:
    for name, values in columns.items():
        if not isinstance(name, str | bytes):
            raise TypeError(f"the keys of a batch must be strings, not {name!r}")
        key = prefix + as_bytes(name)
        try:
            column = values if _has_columns(values) else _column(values)
        except ValueError as error:
            raise _refusal(key, str(error)) from None
        if isinstance(column, list) and column and isinstance(column[0], Mapping):
            column = _fields(key, column)
        if _has_columns(column):
            yield from _flattened(column, key + b"/")
        else:
            yield key, column


def _column(values: Any) -> Column:
    if type(values) is not np.ndarray:
        if hasattr(values, "row_splits"):
            return _ragged_column(values.values, values.row_splits)
        values = with_nulls_as_none(values)
        if isinstance(values, Sequence) and not isinstance(values, TEXT):
            return values if type(values) is list else list(values)
    array = _array(values)
    if not array.ndim:
        raise ValueError("it is one value; give an array, a Ragged or a list with one entry a row")
    if (numbers := _numbers(array)) is not None:
        return numbers.reshape(len(array), math.prod(array.shape[1:]))
    return array.tolist() if array.ndim == 1 and array.dtype == object else list(array)


def _ragged_column(values: Any, row_splits: Any) -> Column:
    splits = checked_array(row_splits)
    is_nested = hasattr(values, "row_splits")
    values = _as_ragged(values) if is_nested else _array(values)
    if not (
        splits.ndim == 1
        and splits.size
        and splits.dtype.kind in "iu"
        and (is_nested or values.ndim)
        and 0 <= splits[0] <= splits[-1] <= len(values)
        and (splits[1:] >= splits[:-1]).all()
    ):
        raise ValueError("its row_splits must be integers that rise, and lie within its values")
    if splits[0] != 0 or splits[-1] != len(values):
        raise ValueError("its row_splits leave out some of its values; slice the values to match")
    if not is_nested and (numbers := _numbers(values)) is not None:
        return numbers.reshape(-1), splits.astype(np.int64) * math.prod(values.shape[1:])
    return [values[start:end] for start, end in itertools.pairwise(splits.tolist())]


def _as_ragged(ragged: Any) -> Any:
    """Returns any framework's ragged tensor as a Ragged of NumPy arrays."""
    if not hasattr(ragged, "row_splits"):
        return _array(ragged)
    return Ragged(_as_ragged(ragged.values), checked_array(ragged.row_splits))


def _array(values: Any) -> NDArray[Any]:
    """Returns an array. A mask is kept, so that the error can name the masked row."""
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        return values
    array = checked_array(values)
    return array.astype(object) if array.dtype.kind in "SUT" else array


def _numbers(array: NDArray[Any]) -> NDArray[Any] | None:
    return None if isinstance(array, np.ma.MaskedArray) else native_numbers(array)


def _fields(key: bytes, rows: list[Any]) -> dict[Any, list[Any]]:
    """Turns a list of dicts into a dict of lists."""
    for number, row in enumerate(rows):
        if not isinstance(row, Mapping) or row.keys() != rows[0].keys():
            raise _refusal(key, "it is not a dict with the keys that row 0 has", number)
    return {name: [row[name] for row in rows] for name in rows[0]}


def _refusal(key: bytes, problem: str, row: int | None = None) -> ValueError:
    where = "" if row is None else f" in row {row}"
    return ValueError(f"cannot write {key.decode(errors='replace')!r}{where}: {problem}")
