"""Which feature an entry of a mapped row comes from, and so how it is padded or kept ragged."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fastread import _native
from fastread._base.checks import exact_array
from fastread._plan.leaf import Leaf


class Inputs:
    """What the function was given for the rows of a batch."""

    def __init__(self, leaves: list[Leaf], rows: list[list[Any]]) -> None:
        self.rows = rows
        """For each row, the value of each leaf."""
        self.leaf_of_id = {id(value): number for number, value in enumerate(rows[0])}
        """The number of the leaf that gave each of the first row's values."""
        self.padded = [
            n for n, leaf in enumerate(leaves) if leaf.pad is not None and not leaf.levels
        ]


def source_leaf(
    leaves: list[Leaf], in_place: Leaf | None, values: list[Any], inputs: Inputs
) -> Leaf | None:
    """Returns the leaf that an entry follows. `in_place` is the one that was where it is now.

    Whether an entry is ragged must not depend on a batch's values, so only the very same array can
    move a ragged leaf. Among padded ones, equal values and then equal lengths are evidence too.
    """

    def matching(related: Callable[[Any, Any], bool], numbers: list[int]) -> list[Leaf]:
        rows = list(zip(values, inputs.rows, strict=True))
        return [leaves[n] for n in numbers if all(related(value, row[n]) for value, row in rows)]

    own = inputs.leaf_of_id.get(id(values[0]))
    if own is not None and matching(_is_same_array, [own]):
        return leaves[own]
    if in_place is not None and in_place.levels:
        return in_place
    for related in (_is_view, np.array_equal, _is_as_long):
        found = matching(related, inputs.padded) if isinstance(values[0], np.ndarray) else []
        if any(leaf is in_place for leaf in found):
            break
        if found:
            return found[0] if len(set(map(_padding_of, found))) == 1 else None
    return in_place


def padded(arrays: list[Any], axis: int, leaf: Leaf, where: str) -> list[Any]:
    """Returns the arrays, each made as long as the longest in the way that `leaf` is padded."""
    longest = max(array.shape[axis] for array in arrays)
    longest += -longest % leaf.pad_multiple
    if all(array.shape[axis] == longest for array in arrays):
        return arrays
    dtype = np.result_type(*{array.dtype for array in arrays})
    cells = sum(math.prod(array.shape[:axis] + array.shape[axis + 1 :]) for array in arrays)
    if (needed := cells * longest * dtype.itemsize) > (memory := _native.most_batch_bytes()):
        raise MemoryError(
            f"after map, padding row{where} to a length of {longest:,} needs "
            f"{needed / 2**30:.1f} GiB, but this process has {memory / 2**30:.1f} GiB of memory; "
            "use a smaller batch, or cut long rows in the function"
        )
    pad = leaf.pad
    if dtype.kind in "biufO" or dtype.name == "bfloat16":
        strings = "str" if leaf.dtype == "str" else "bytes"
        pad = exact_array(
            f"after map, the pad of row{where}", pad, strings if dtype.kind == "O" else dtype.name
        )

    def padding(array: Any) -> Any:
        shape = (*array.shape[:axis], longest - array.shape[axis], *array.shape[axis + 1 :])
        return np.full(shape, pad, dtype)

    step = -1 if leaf.pad_side == "left" else 1
    return [np.concatenate([array, padding(array)][::step], axis) for array in arrays]


def _padding_of(leaf: Leaf) -> tuple[Any, ...]:
    return leaf.pad, leaf.pad_side, leaf.pad_multiple


def _is_same_array(value: Any, given: Any) -> bool:
    return value is given and not np.isscalar(given)


def _is_view(value: Any, given: Any) -> bool:
    # An empty slice shares no memory, but keeps its base.
    is_slice = getattr(value, "base", None) is not None and value.base is given.base
    return is_slice or np.may_share_memory(value, given)


def _is_as_long(value: Any, given: Any) -> bool:
    return bool(value.shape[:1] == given.shape[:1])
