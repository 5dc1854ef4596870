"""Bringing values of unusual types into the forms that the native encoder takes.

The encoder reads Python's numbers and strings, flat lists of them, and most NumPy arrays by itself.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastread._base.checks import as_bytes
from fastread._base.numbers import number_array

TEXT = (bytes, str, bytearray, memoryview)


def simplified(value: Any) -> NDArray[Any] | None:
    """Returns a flat array of native numbers or of bytes, or `None` for a value with no type.

    Raises ValueError for a value that would not read back as it was given.
    """
    if isinstance(value, TEXT):
        value = [value]
    value = with_nulls_as_none(value)
    if value is None:
        return None
    if isinstance(value, list | tuple) and all(isinstance(item, TEXT) for item in value):
        return _bytes_array(value) if value else None
    array = checked_array(value)
    if array.dtype.kind in "OSUT":
        # NumPy's own string types would drop trailing zero bytes, so strings stay objects.
        items = np.asarray(value, dtype=object).ravel().tolist()
        if all(isinstance(item, TEXT) for item in items):
            return _bytes_array(items)
        array = checked_array(items)
    if (numbers := native_numbers(array)) is not None:
        return numbers.ravel()
    if array.dtype.kind == "f":  # A long double.
        with np.errstate(over="ignore"):
            floats = array.astype(np.float32).ravel()
        if np.isinf(floats).sum() != np.isinf(array).sum():
            raise ValueError("a value is too large for float32; store the array's tobytes()")
        return floats
    raise ValueError(
        "its values must be all floats, all strings, or all integers that fit in int64"
    )


def checked_array(value: Any) -> NDArray[Any]:
    """Returns `number_array(value)`, and raises ValueError if NumPy cannot take the value."""
    if _holds_masked(value):
        raise ValueError("some of its values are masked; fill them first")
    try:
        return number_array(value, "float32")
    except (TypeError, RuntimeError) as error:  # As for a tensor on a GPU, or with gradients.
        raise ValueError(str(error)) from None


def native_numbers(array: NDArray[Any]) -> NDArray[Any] | None:
    """Returns the array in this machine's byte order, or `None` if the encoder cannot read it."""
    if array.dtype.kind not in "biuf" or array.dtype.char == "g":
        return None
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def with_nulls_as_none(value: Any) -> Any:
    """Returns a pandas, Polars or Arrow column that may have nulls as a list, and all else as is.

    NumPy would turn a null into NaN, and the integers beside the null into floats.
    """
    if hasattr(value, "null_count") and hasattr(value, "__len__"):
        nulls = value.null_count() if callable(value.null_count) else value.null_count
        if not nulls and (array := np.asarray(value)).ndim == 1 and array.dtype.kind in "biuf":
            return array
        return value.to_pylist() if hasattr(value, "to_pylist") else value.to_list()
    if hasattr(getattr(value, "dtype", None), "na_value"):  # One of pandas' own dtypes.
        missing = np.asarray(value.isna())
        if not missing.any() and (array := np.asarray(value)).dtype.kind in "biuf":
            return array
        return [None if gap else item for item, gap in zip(value, missing, strict=True)]
    return value


def _bytes_array(items: Iterable[Any]) -> NDArray[Any]:
    return np.array([as_bytes(item) for item in items], dtype=object)


def _holds_masked(value: Any) -> bool:
    """Says whether a list has a masked value at any depth, which NumPy would unmask or make NaN."""
    if not isinstance(value, list | tuple):
        return bool(np.ma.is_masked(value)) if isinstance(value, np.ma.MaskedArray) else False
    kinds = (list, tuple, np.ma.MaskedArray)
    nests = any(issubclass(kind, kinds) for kind in set(map(type, value)))
    return nests and any(map(_holds_masked, value))
