"""A `Dataset.map` that takes one element at a time.

Left alone, tf.data would make a map parallel and ask for steps out of order. The answers would be
the same, but the engine could not read ahead of them.
"""

from collections.abc import Callable
from typing import Any

from fastread.tf._library import tf

no_autograph = tf.autograph.experimental.do_not_convert

HAS_SYNCHRONOUS_MAP = tuple(map(int, tf.__version__.split(".")[:2])) >= (2, 18)


def map_in_order(dataset: Any, function: Callable[..., Any]) -> Any:
    """Returns `dataset.map(function)`, which tf.data may not make parallel."""
    function = no_autograph(function)
    if not HAS_SYNCHRONOUS_MAP:
        return dataset.map(function, num_parallel_calls=1)
    # Only this private class can run the function on the calling thread. That spares three
    # wake-ups a batch, which is worth over 10% with small batches.
    from tensorflow.python.data.ops.map_op import _MapDataset

    return _MapDataset(dataset, function, force_synchronous=True, use_inter_op_parallelism=False)
