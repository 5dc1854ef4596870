"""Handing what a collate function has returned to a framework."""

import copy
from collections.abc import Callable, Mapping, MutableMapping
from typing import Any

import numpy as np

from fastread._base.numbers import as_array, number_array
from fastread._base.ragged import Ragged
from fastread._layout.layout import Layout
from fastread._layout.nests import map_tree, tuple_like

_PLAIN_TYPES = frozenset({int, float, bool, str, bytes, type(None)})


def with_converted(convert: Callable[[Any], Any], batch: Any) -> Any:
    """Applies `convert` to all that is in the batch's mappings, lists and tuples.

    A container in which nothing changes is returned as it is. Any other keeps its type if it can.
    """
    if isinstance(batch, Mapping):
        entries = {name: with_converted(convert, value) for name, value in batch.items()}
        if all(entries[name] is value for name, value in batch.items()):
            return batch
        if not isinstance(batch, MutableMapping):
            return entries
        other = copy.copy(batch)
        other.update(entries)
        return other
    if not isinstance(batch, list | tuple):
        return convert(batch)
    if _PLAIN_TYPES.issuperset(map(type, batch)):  # Spares a call for each token.
        return batch
    items = [with_converted(convert, item) for item in batch]
    if all(new is old for new, old in zip(items, batch, strict=True)):
        return batch
    return items if isinstance(batch, list) else tuple_like(batch, items)


def array_batch(layout: Layout, outputs: Any) -> Any:
    """Returns a loop's batch as arrays in dicts and tuples. A collated list becomes one array."""
    batch = layout.batch(outputs)
    return map_tree(_array, batch) if layout.collate else batch


def _array(value: Any) -> Any:
    if isinstance(value, Ragged):
        return Ragged(_array(value.values), as_array(value.row_splits).astype(np.int64))
    try:
        array = number_array(value, keep_bfloat16=True) if type(value) is list else as_array(value)
    except ValueError:
        array = np.array(None)
    if array.dtype.kind in "SU":
        return array.astype(object)
    if array.dtype == object and not all(isinstance(item, str | bytes) for item in array.flat):
        raise TypeError(
            f"collate's function gave a {type(value).__name__} that is not one array, as "
            "TensorFlow and Keras need; return arrays in dicts and tuples, and pad rows of "
            "different lengths or make them an fr.Ragged"
        )
    return array if array.flags.c_contiguous and array.flags.writeable else array.copy()
