"""A dataset for a loader with GPU images, which tf.data cannot keep on the GPU."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastread import _native
from fastread._loader import Loader
from fastread.tf._library import tf


def through_host(loader: Loader, dtypes: list[Any], *, fresh: bool) -> Any:
    """Returns a dataset of the engine's flat outputs, with the images copied back to the host."""
    if loader._decoders is not None:
        loader._decoders.check()
    epochs = loader.epochs
    first_epochs = itertools.count(loader.epoch, epochs if fresh and epochs else 0)

    def generate() -> Iterator[tuple[Any, ...]]:
        loop = _native.Loop(loader._engine(), next(first_epochs), epochs)
        yield from loader._iterator_over(loop, lambda outputs: tuple(map(np.asarray, outputs)))

    signature = tuple(tf.TensorSpec(None, dtype) for dtype in dtypes)
    return tf.data.Dataset.from_generator(generate, output_signature=signature)
