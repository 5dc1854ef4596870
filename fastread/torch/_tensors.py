"""Turning a NumPy batch into tensors."""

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

    def tensor(array: Any) -> Any:
        if isinstance(array, Ragged):
            return Ragged(tensor(array.values), tensor(array.row_splits))
        if not isinstance(array, np.ndarray):
            return place(torch.from_dlpack(array))
        if array.dtype == object:
            return array
        if is_narrow_float(array.dtype):  # PyTorch has these types, but not as NumPy's.
            bits = torch.from_numpy(array.view(f"i{array.itemsize}"))
            return place(bits.view(getattr(torch, array.dtype.name)))
        return place(torch.from_numpy(array))

    def collated(value: Any) -> Any:
        if isinstance(value, Ragged):
            return Ragged(*map(collated, (value.values, value.row_splits)))
        if isinstance(value, np.ndarray | np.generic):
            if value.dtype.kind not in "biufc" and not is_narrow_float(value.dtype):
                return value
            array = np.asarray(value)
            shareable = array.flags.writeable and min(array.strides, default=0) >= 0
            return tensor(array if shareable else array.copy())
        return place(value) if hasattr(value, "pin_memory") else value

    batch = layout.batch(outputs)
    return with_converted(collated, batch) if layout.collate else map_tree(tensor, batch)
