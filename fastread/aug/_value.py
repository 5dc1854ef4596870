"""What steps and distributions have in common."""

import math
import numbers
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from fastread._base.frozen import Frozen


@dataclass(frozen=True, repr=False)
class Value(Frozen):
    """A frozen dataclass of `fr.aug`. Its fields are all that is compared, shown and pickled."""

    _namespace = "fr.aug"

    def __getstate__(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(self)}

    def _title(self, name: str) -> str:
        """Returns what errors call an argument, such as "Rotate's degrees"."""
        return f"{type(self).__name__}'s {name}"


def is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def is_list(value: Any) -> bool:
    """Says whether the value is a list, a tuple, a range or an array of one dimension."""
    if isinstance(value, np.ndarray):
        return value.ndim == 1
    return isinstance(value, list | tuple | range)


def finite(name: str, value: Any) -> float:
    """Returns a number as a Python int or float. Anything else, NaN and infinity are refused."""
    if not is_number(value):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if isinstance(value, numbers.Integral) and abs(int(value)) <= 2**53:
        return int(value)
    try:
        number = float(value)
    except OverflowError:
        number = math.inf
    if not math.isfinite(number):
        raise ValueError(f"{name} must be finite, not {number}")
    return number
