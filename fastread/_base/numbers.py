"""Python numbers as an array, without the rounding that NumPy does to mixed lists."""

import importlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_USER_DEFINED = 2  # The `isbuiltin` of a dtype that another package has added to NumPy.
_NOT_LISTS = (int, float, np.ndarray, str, bytes, bytearray, memoryview, range)


def numpy_type(dtype: Any) -> np.dtype[Any]:
    """Returns `np.dtype(dtype)`, and imports ml_dtypes first if the name is "bfloat16"."""
    if isinstance(dtype, str) and dtype == "bfloat16":
        dtype = importlib.import_module("ml_dtypes").bfloat16
    found: np.dtype[Any] = np.dtype(dtype)
    return found


def as_array(value: Any) -> NDArray[Any]:
    """Returns `np.asarray(value)`, for PyTorch's narrow floats too, which NumPy cannot take."""
    if hasattr(value, "bfloat16") and str(value.dtype).startswith(("torch.bf", "torch.float8")):
        floats = np.asarray(value.float())
        return floats.astype(numpy_type("bfloat16")) if "bfloat16" in str(value.dtype) else floats
    return np.asarray(value)


def number_array(value: Any, real: str = "float64", *, keep_bfloat16: bool = False) -> NDArray[Any]:
    """Returns `np.asarray(value)`, but integers stay integers and narrow floats become float32.

    With `keep_bfloat16`, that type stays too. A list that holds text gives objects, since NumPy
    would pad each string to the longest.

    Raises ValueError for an integer that lies among floats, and that the type `real` would round.
    """
    if hasattr(value, "mask") and np.ma.is_masked(value):
        raise ValueError("some of its values are masked; fill them first")
    if holds_text(value):
        return np.array(value, dtype=object)
    array = as_array(value)
    if is_narrow_float(array.dtype):
        stays = keep_bfloat16 and array.dtype.name == "bfloat16"
        return array if stays else array.astype(np.float32)
    if array.dtype.kind != "f" or not isinstance(value, list | tuple):
        return array
    if set(map(type, value)) == {float}:
        return array
    # NumPy turns a list of integers into floats when some are uint64 and some are signed.
    if _only_integers(value):
        integers = [int(item) for item in np.array(value, dtype=object).flat]
        if min(integers, default=0) < 0 and max(integers) >= 2**63:
            raise ValueError("no integer type holds all of its values; split them")
        dtype = np.uint64 if max(integers, default=0) >= 2**63 else np.int64
        return np.array(integers, dtype).reshape(array.shape)
    if (np.abs(array) >= 2.0 ** (np.finfo(real).nmant + 1)).any():
        items = np.array(value, dtype=object).flat
        expect_exact([item for item in items if _only_integers(item)], real)
    return array


def holds_text(value: Any) -> bool:
    """Says whether a list or other Python sequence has a `str` or `bytes` in it, at any depth."""
    if isinstance(value, _NOT_LISTS) or not isinstance(value, Sequence):
        return False
    kinds = set(map(type, value)) - {int, float}
    if any(issubclass(kind, str | bytes) for kind in kinds):
        return True
    return any(issubclass(kind, Sequence) for kind in kinds) and any(map(holds_text, value))


def expect_exact(integers: Any, real: str) -> None:
    """Raises ValueError unless the float type `real` holds each of the integers."""
    with np.errstate(over="ignore"):
        rounded = np.array(integers, real).tolist()
    for integer, own in zip(integers, rounded, strict=True):
        if int(integer) != own:
            raise ValueError(
                f"the integer {integer} lies among floats, and {real} would round it; keep "
                "integers apart from floats"
            )


def cast_exactly(array: NDArray[Any], dtype: Any) -> NDArray[Any] | None:
    """Returns the array as `dtype`, or `None` if a value would change. Floats may be rounded."""
    with np.errstate(all="ignore"):
        dtype = numpy_type(dtype)
        cast = (_rounded_to_odd(array) if is_narrow_float(dtype) else array).astype(dtype)
    if all(each.dtype.kind == "f" or is_narrow_float(each.dtype) for each in (array, cast)):
        return cast if np.array_equal(np.isfinite(cast), np.isfinite(array)) else None
    return cast if cast.tolist() == array.tolist() else None


def is_narrow_float(dtype: np.dtype[Any]) -> bool:
    """Says whether the type is bfloat16, or another small float that ml_dtypes adds to NumPy."""
    return dtype.isbuiltin == _USER_DEFINED and "float" in dtype.name


def holds_numbers(array: NDArray[Any]) -> bool:
    """Says whether the array is of bools, integers or floats, narrow ones included."""
    return array.dtype.kind in "biuf" or is_narrow_float(array.dtype)


def largest_finite(dtype: str) -> int | float:
    """Returns the largest finite value of an integer or float type. It imports no ml_dtypes."""
    if dtype == "bfloat16":
        return (2 - 2**-7) * 2.0**127
    return float(np.finfo(dtype).max) if "float" in dtype else int(np.iinfo(dtype).max)


def _rounded_to_odd(array: NDArray[Any]) -> NDArray[np.float32]:
    """Returns float32, with the last bit set wherever that is inexact.

    ml_dtypes casts by way of float32. Rounding these values again gives what rounding once would.
    """
    nearest = array.astype(np.float32)
    too_far, too_near = np.abs(nearest) > np.abs(array), np.abs(nearest) < np.abs(array)
    bits = (nearest.view(np.uint32) - too_far) | (too_far | too_near)
    return np.asarray(bits, np.uint32).view(np.float32)


def _only_integers(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and all(map(_only_integers, value))
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "biu"
    return isinstance(value, int)
