"""A loader as eager tensors."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastread._base.numbers import is_narrow_float
from fastread._base.ragged import Ragged
from fastread._layout.layout import Layout
from fastread._layout.nests import map_tree
from fastread._loading.loader import Loader, expect_loader
from fastread._stages.collated import array_batch
from fastread.tf._library import tf
from fastread.tf._tensors import to_batch

_ALIGNMENT = 64  # TensorFlow's kernels assume this many bytes.


class Batches:
    """What `batches` returns. It has the loader's length, and each loop is one of the loader's."""

    def __init__(self, loader: Loader) -> None:
        self.loader = loader

    def __reduce__(self) -> tuple[Any, ...]:
        return batches, (self.loader,)

    def __len__(self) -> int:
        return len(self.loader)

    def __iter__(self) -> Iterator[Any]:
        return self.loader._begin(_tensors)


def _tensors(layout: Layout, outputs: Any) -> Any:
    if layout.mapped or layout.collate:
        return map_tree(to_tensor, array_batch(layout, outputs))
    return to_batch(layout, [to_tensor(array) for array in outputs], None)


def batches(loader: Loader) -> Batches:
    """Returns an iterable of the loader's batches as eager tensors, with no copy of any number.

    Images with `device="gpu"` stay on the GPU, which they cannot in a `tf.data.Dataset`.

    >>> source = fr.tfrecords("train.tfrecord", {"label": fr.Int64()})
    >>> [int(tf.reduce_sum(batch["label"])) for batch in fr.tf.batches(fr.Loader(source, 5))]
    [10, 35]
    """
    return Batches(expect_loader(loader))


def to_tensor(array: Any) -> Any:
    """Returns an array, a `Ragged` or a `GpuArray` as a tensor."""
    if isinstance(array, Ragged):
        parts = map(to_tensor, (array.values, array.row_splits))
        return tf.RaggedTensor.from_row_splits(*parts, validate=False)
    if isinstance(array, np.ndarray) and array.dtype == object:
        return tf.constant(array, tf.string)
    if 0 in array.shape:
        return tf.zeros(array.shape, array.dtype)
    if isinstance(array, np.ndarray) and array.dtype.name == "bfloat16":
        # NumPy's DLPack lacks the type. A bitcast copies nothing.
        return tf.bitcast(to_tensor(array.view(np.uint16)), tf.bfloat16)
    if isinstance(array, np.ndarray) and (
        array.ctypes.data % _ALIGNMENT or is_narrow_float(array.dtype)
    ):
        return tf.constant(array)  # A copy. Only a user's function makes such arrays.
    # With no stream, the producer waits on the host, which TensorFlow would not.
    return tf.experimental.dlpack.from_dlpack(array.__dlpack__())
