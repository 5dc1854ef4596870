"""The base of the features that read one key as an array of a given shape."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastread._base.checks import number_type, whole_number
from fastread._features.context import Context
from fastread._features.feature import KeyedFeature
from fastread._plan.leaf import Leaf

Shape = tuple[int | str | None, ...]

# How a plan spells a dimension that is None, and one that is the key of another feature.
_VARIES, _NAMED = -1, -2


@dataclass(frozen=True, repr=False)
class ArrayFeature(KeyedFeature):
    """Int64, Float, Bytes, Text, Raw, Category or Array. Each can be the steps of a `Sequence`."""

    if TYPE_CHECKING:  # Each subclass declares these fields, in the order of its own arguments.

        @property
        def shape(self) -> Shape | int: ...
        @property
        def default(self) -> Any: ...

    @property
    def _dimensions(self) -> Shape:
        return self.shape if isinstance(self.shape, tuple) else (self.shape,)

    @property
    def _dtype(self) -> str | None:
        """The type in the batch, or `None` if only the source's records can tell it."""
        return str(self._value_fields()["dtype"])

    def _value_fields(self) -> dict[str, Any]:
        """Returns the column's fields that say how to decode values, with "kind" and "dtype"."""
        raise NotImplementedError

    def _needs_keys(self) -> bool:
        """Says whether the feature cannot be read from a record that is one byte string."""
        return True

    def _leaves(self, context: Context) -> Leaf:
        if self._needs_keys():
            context.expect_keys(self)
        # An absent key would give empty rows or only padding, so a wrong key would go unnoticed.
        may_be_empty = None in self._dimensions or getattr(self, "pad", None) is not None
        required = context.record_kind.has_keys and may_be_empty and self.default is None
        return self._leaf(
            context.key_for(self, self.key), sequence=False, required=required or None
        )

    def _leaf(self, key: str | bytes, *, sequence: bool, **more_fields: Any) -> Leaf:
        """Returns the leaf that reads `key` as a feature, or as the steps of a feature list."""
        shape = self._dimensions
        column = {
            "key": key,
            "sequence": sequence,
            **shape_fields(shape),
            **self._value_fields(),
            **more_fields,
        }
        ragged = None in shape and column.get("pad") is None
        cell = tuple(dim if isinstance(dim, int) else None for dim in shape[ragged:])
        levels = (None,) * (ragged + sequence)
        return Leaf((column,), column["dtype"], cell, levels, 1 + len(levels))


def shape_fields(shape: Shape) -> dict[str, Any]:
    """Returns a shape as a column's fields."""
    return {
        "shape": [_VARIES if d is None else _NAMED if isinstance(d, str) else d for d in shape],
        "shape_names": [dim for dim in shape if isinstance(dim, str)],
    }


def checked_shape(shape: Any, *, names: bool, none_anywhere: bool = False) -> Shape:
    """Returns the shape as a tuple. With `names`, a dimension may be the key of another feature."""
    if shape is None or isinstance(shape, str | bytes):
        raise TypeError(
            f"shape must be a tuple, not {shape!r}; a varying length is shape=(None,), and a "
            "key is given with key="
        )
    dims = tuple(shape) if hasattr(shape, "__iter__") else (shape,)
    if None in dims[1:] and not none_anywhere:
        raise ValueError(f"only the first dimension of a shape can be None: got {dims}")
    return tuple(
        dim
        if dim is None or (names and isinstance(dim, str))
        else whole_number("a dimension that is not None", dim, 0, 2**48)
        for dim in dims
    )


def float_type(name: str, value: Any) -> str:
    """Returns NumPy's name for a float type, and refuses any other type."""
    dtype = number_type(name, value)
    if "float" not in dtype:
        raise ValueError(f"{name} must be float16, bfloat16, float32 or float64, not {dtype}")
    return dtype


def broadcast(name: str, array: NDArray[Any], shape: Any) -> NDArray[Any]:
    """Returns the array broadcast to `shape`, except that a scalar stays a scalar."""
    if array.ndim == 0:
        return array
    try:
        return np.broadcast_to(array, shape) if shape else array.reshape(())
    except (TypeError, ValueError):
        raise ValueError(f"{name} of shape {array.shape} cannot fill the shape {shape}") from None


def as_tuples(value: Any) -> Any:
    """Returns nested lists as nested tuples, so that a feature that holds them can be hashed."""
    return tuple(map(as_tuples, value)) if isinstance(value, list) else value
