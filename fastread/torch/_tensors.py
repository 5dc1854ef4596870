"""Turning a NumPy batch into tensors."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from fastread._base.numbers import is_narrow_float
from fastread._base.ragged import Ragged
from fastread._layout.layout import Layout
from fastread._layout.nests import map_tree
from fastread._stages.collated import with_converted


def tensors_of(
    layout: Layout, outputs: Any, place: Callable[[Any], Any] = lambda same: same
) -> Any:
    """Returns the batch with `place(tensor)` for each array of numbers. Nothing is copied first."""
    batch = layout.batch(outputs)
    if layout.collate:
        return with_converted(functools.partial(_collated, place), batch)
    return map_tree(functools.partial(_tensor, place), batch)


def _tensor(place: Callable[[Any], Any], array: Any) -> Any:
    if isinstance(array, Ragged):
        return Ragged(_tensor(place, array.values), _tensor(place, array.row_splits))
    if not isinstance(array, np.ndarray):
        return place(torch.from_dlpack(array))
    if array.dtype == object:
        return array
    if is_narrow_float(array.dtype):  # PyTorch has these types, but not as NumPy's.
        bits = torch.from_numpy(array.view(f"i{array.itemsize}"))
        return place(bits.view(getattr(torch, array.dtype.name)))
    return place(torch.from_numpy(array))


def _collated(place: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, Ragged):
        return Ragged(_collated(place, value.values), _collated(place, value.row_splits))
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind not in "biufc" and not is_narrow_float(value.dtype):
            return value
        array = np.asarray(value)
        shareable = array.flags.writeable and min(array.strides, default=0) >= 0
        return _tensor(place, array if shareable else array.copy())
    return place(value) if hasattr(value, "pin_memory") else value
