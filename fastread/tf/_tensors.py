"""The ops' flat outputs, as dense, ragged and sparse tensors."""

from collections.abc import Sequence
from typing import Any

from fastread._layout.layout import Layout
from fastread._plan.leaf import Leaf
from fastread.tf._library import tf


def output_dtypes(layout: Layout) -> list[Any]:
    """Returns the dtype of each of the engine's outputs."""
    dtypes = []
    for leaf in layout.leaves:
        dtypes.append(tf.string if leaf.holds_strings else tf.as_dtype(leaf.dtype))
        dtypes += [tf.int64] * (leaf.outputs - 1)
    return dtypes


def to_batch(layout: Layout, outputs: Sequence[Any], rows: int | None) -> Any:
    """Gives the outputs their static shapes and the features' structure."""
    return layout.nest([_tensor(*parts, rows) for parts in layout.split(outputs)])


def has_rows(*batch: Any) -> Any:
    """Says whether a batch has any row."""
    first = tf.nest.flatten(batch)[0]
    return (first.nrows() if isinstance(first, tf.RaggedTensor) else tf.shape(first)[0]) > 0


def _tensor(leaf: Leaf, values: Any, levels: Sequence[Any], rows: int | None) -> Any:
    values.set_shape([None if levels else rows, *leaf.cell])
    for level, (splits, length) in enumerate(zip(levels, leaf.levels, strict=True)):
        splits.set_shape([rows + 1 if rows and level == len(levels) - 1 else None])
        if length is None:
            splits = tf.cast(splits, leaf.tf_splits_dtype)
            values = tf.RaggedTensor.from_row_splits(values, splits, validate=False)
        else:
            length = tf.constant(length, leaf.tf_splits_dtype)
            values = tf.RaggedTensor.from_uniform_row_length(values, length, validate=False)
    if not leaf.tf_sparse:
        return values
    sparse = values.to_sparse()
    sparse.set_shape(values.shape)
    return sparse
