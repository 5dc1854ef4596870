"""A dataset for the loaders that need Python: those with a map, or with GPU images."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastread._loader import Loader
from fastread._ragged import Ragged
from fastread._state import Position
from fastread._tree import like, map_tree
from fastread.tf._batches import to_tensor
from fastread.tf._library import tf


def flat_outputs(loader: Loader, dtypes: list[Any], *, fresh: bool) -> Any:
    """Returns a dataset of the engine's outputs, with GPU images copied back to the host."""
    if loader._decoders is not None:
        loader._decoders.check()
    signature = tuple(tf.TensorSpec(None, dtype) for dtype in dtypes)
    return _generated(loader, lambda outputs: tuple(map(np.asarray, outputs)), signature, fresh)


def mapped_batches(loader: Loader, rows: int | None, *, fresh: bool) -> Any:
    """The function is run on one row now, which gives the types and shapes of all."""
    probe = loader._copy(batch_size=1, shard=None, shuffle=False, window=None, drop_remainder=False)
    with probe:
        first = next(iter(probe), None)
    if first is None:
        raise ValueError("a source with a map needs a good row, to show what its function gives")

    def spec(path: tuple[Any, ...], value: Any) -> Any:
        if isinstance(value, dict):
            return {name: spec((*path, name), child) for name, child in value.items()}
        if isinstance(value, tuple):
            return like(value, [spec((*path, n), child) for n, child in enumerate(value)])
        leaf = loader.source._layout.leaf_at.get(path)
        levels = 0
        while isinstance(value, Ragged):
            value, levels = value.values, levels + 1
        cell = list(value.shape[1:])
        if cell and leaf and leaf.pad is not None:
            cell[0] = None
        shape, dtype = [rows, *[None] * levels, *cell], to_tensor(value).dtype
        return tf.RaggedTensorSpec(shape, dtype, levels) if levels else tf.TensorSpec(shape, dtype)

    return _generated(loader, lambda batch: map_tree(to_tensor, batch), spec((), first), fresh)


def _generated(loader: Loader, build: Any, signature: Any, fresh: bool) -> Any:
    start, epochs = loader._upcoming(), loader.epochs or 0
    later = map(Position, itertools.count(start.epoch - start.epochs_done + epochs, epochs))
    starts = itertools.chain([start], later) if fresh else itertools.repeat(start)

    def generate() -> Iterator[Any]:
        yield from loader._iterator_at(next(starts), build)

    return tf.data.Dataset.from_generator(generate, output_signature=signature)
