"""Checks on the arguments that users pass."""

import numbers
import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastread._base.numbers import cast_exactly, number_array, numpy_type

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


def byte_count(name: str, value: Any, least: int) -> int:
    """Returns a number of bytes, which may be written as a float such as 2e9."""
    whole = int(value) if isinstance(value, float) and value.is_integer() else value
    return whole_number(f"{name}, in bytes,", whole, least, 2**62)


def flag(name: str, value: Any) -> bool:
    """Returns `value` as a bool. A word such as "false", which would be true, is refused."""
    if isinstance(value, int | np.integer | np.bool_) and value in (0, 1):
        return bool(value)
    raise TypeError(f"{name} must be True or False, not {value!r}")


def signed_seed(seed: Any) -> int:
    """Returns any 64-bit seed as the int64 with its bits."""
    return (whole_number("seed", seed, -(2**63), 2**64 - 1) + 2**63) % 2**64 - 2**63


def number_type(name: str, value: Any) -> str:
    """Returns NumPy's name for a bool, integer or float type, given in any usual way."""
    given = getattr(value, "as_numpy_dtype", value)
    if type(value).__module__ == "torch":
        given = str(value).removeprefix("torch.")
    try:
        dtype = None if value is None else numpy_type(given)
    except TypeError:
        dtype = None
    if dtype is not None and dtype.name == "bfloat16" and dtype.isnative:
        return "bfloat16"
    if dtype is None or dtype.kind not in "biuf" or dtype.itemsize > 8 or not dtype.isnative:
        raise ValueError(
            f"{name} must be bool or a little-endian integer or float type, such as 'int32' or "
            f"'float32', not {value!r}"
        )
    return str(dtype.name)


def fraction(name: str, value: Any, *, zero: bool) -> float:
    """Returns `value` as a float of at most 1. It may be 0 only with `zero`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not 0 <= float(value) <= 1 or (value == 0 and not zero):
        span = "from 0 to 1" if zero else "over 0 and at most 1"
        raise ValueError(f"{name} must be {span}: got {value}")
    return float(value)


def expect_pixel_scale(mean: Any, std: Any, *, pixels: bool) -> None:
    """Refuses a mean and std that were meant for values from 0 to 1, and not from 0 to 255.

    A std under 1 with no mean is refused only for `pixels`, since other bytes may be scaled up.
    """
    means, stds = np.ravel(0 if mean is None else mean), np.ravel(1 if std is None else std)
    within_one = ((means >= 0) & (means < 1)).all() and ((stds > 0) & (stds <= 1)).all()
    if within_one and (means.any() or (pixels and (stds < 1).any())):
        raise ValueError(
            f"mean={mean} and std={std} seem meant for values from 0 to 1, but these run from 0 to "
            "255; multiply both by 255, as in fr.IMAGENET_MEAN and fr.IMAGENET_STD"
        )


def as_bytes(text: str | bytes) -> bytes:
    """Encodes as UTF-8, and restores any bytes that decoding had to escape."""
    return text.encode("utf-8", "surrogateescape") if isinstance(text, str) else bytes(text)


def exact_array(name: str, value: Any, dtype: str) -> NDArray[Any]:
    """Returns `value` as an array of `dtype`, or of `bytes` or `str`. Only floats are rounded."""
    if dtype == "str":
        texts = exact_array(name, value, "bytes")
        try:
            return np.array([text.decode() for text in texts.flat], object).reshape(texts.shape)
        except UnicodeDecodeError:
            raise ValueError(f"{name} must be valid UTF-8, not {value!r}") from None
    if dtype == "bytes":
        texts = np.array(value, dtype=object)
        if not all(isinstance(text, str | bytes) for text in texts.flat):
            raise ValueError(f"{name} must be bytes or str, not {value!r}")
        return np.array([as_bytes(text) for text in texts.flat], dtype=object).reshape(texts.shape)
    given = number_array(value)
    if given.dtype.kind in "biuf" and (array := cast_exactly(given, dtype)) is not None:
        return array
    raise ValueError(f"{name} must be a number that {dtype} can hold, not {value!r}")
