"""Checks on the arguments that users pass."""

import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

INT64_MAX = 2**63 - 1


def whole_number(name: str, value: Any, least: int, most: int = INT64_MAX) -> int:
    """Returns `value` as an int within [least, most]."""
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    number = operator.index(value)
    if number < least:
        raise ValueError(f"{name} must be at least {least}, not {number}")
    if number > most:
        raise ValueError(f"{name} must be at most {most}, not {number}")
    return number


def signed_seed(seed: Any) -> int:
    """Returns any 64-bit seed as the int64 with its bits."""
    return (whole_number("seed", seed, -(2**63), 2**64 - 1) + 2**63) % 2**64 - 2**63


def number_type(name: str, value: Any) -> str:
    """Returns NumPy's name for a bool, integer or float type, given in any usual way."""
    try:
        dtype = None if value is None else np.dtype(getattr(value, "as_numpy_dtype", value))
    except TypeError:
        dtype = None
    if dtype is None or dtype.kind not in "biuf" or dtype.itemsize > 8 or not dtype.isnative:
        raise ValueError(
            f"{name} must be bool or a little-endian integer or float type, such as 'int32' or "
            f"'float32', not {value!r}"
        )
    return str(dtype.name)


def as_bytes(text: str | bytes) -> bytes:
    """Encodes as UTF-8, and restores any bytes that decoding had to escape."""
    return text.encode("utf-8", "surrogateescape") if isinstance(text, str) else bytes(text)


def exact_array(name: str, value: Any, dtype: str) -> NDArray[Any]:
    """Returns `value` as an array of `dtype`, or of `bytes`. Only floats may be rounded."""
    if dtype == "bytes":
        texts = np.array(value, dtype=object)
        if not all(isinstance(text, str | bytes) for text in texts.flat):
            raise ValueError(f"{name} must be bytes or str, not {value!r}")
        return np.array([as_bytes(text) for text in texts.flat], dtype=object).reshape(texts.shape)
    given = np.asarray(value)
    if given.dtype.kind in "biuf":
        with np.errstate(all="ignore"):
            array = given.astype(dtype)
        if array.dtype.kind == "f":
            fits = np.array_equal(np.isfinite(array), np.isfinite(given))
        else:
            fits = array.tolist() == given.tolist()
        if fits:
            return array
    raise ValueError(f"{name} must be a number that {dtype} can hold, not {value!r}")
