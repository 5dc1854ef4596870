"""A dataset for the loaders that need Python: with a map, a collate, take(fn) or GPU images."""

import functools
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastread import _native
from fastread._base.numbers import cast_exactly
from fastread._base.ragged import Ragged
from fastread._errors import DataWarning
from fastread._layout.layout import Layout
from fastread._layout.nests import map_tree, tuple_like
from fastread._loading.grouping import NO_GROUPING
from fastread._loading.loader import Loader
from fastread._plan.position import Position
from fastread._stages.collated import array_batch
from fastread._stages.iterator import Begun, Build, LoopIterator
from fastread._stages.loop_progress import LoopProgress
from fastread.tf._batches import to_tensor
from fastread.tf._library import tf


def flat_outputs(loader: Loader, dtypes: list[Any], *, fresh: bool) -> Any:
    """Returns a dataset of the engine's outputs, with GPU images copied back to the host."""
    if loader._reading.decoders is not None:
        loader._reading.decoders.prepare()
    signature = tuple(tf.TensorSpec(None, dtype) for dtype in dtypes)
    return _generator_dataset(loader, _flat_arrays, signature, fresh)


def _flat_arrays(_: Layout, outputs: list[Any]) -> tuple[Any, ...]:
    return tuple(map(np.asarray, outputs))


def mapped_batches(loader: Loader, rows: int | None, *, fresh: bool) -> Any:
    """Returns a dataset of a map's batches. One row is mapped now, to learn types and shapes."""

    def shape_of(path: tuple[Any, ...], levels: int, values: Any) -> list[int | None]:
        cell = list(values.shape[1:])
        if cell and path in loader._reading.layout.padded_after_map:
            cell[0] = None
        return [rows, *[None] * levels, *cell]

    return _probed_dataset(loader, "map", 1, shape_of, fresh=fresh)


def collated_batches(loader: Loader, *, fresh: bool) -> Any:
    """Returns a dataset of collated batches. One is made now, to learn their types and ranks.

    Any dimension may differ from batch to batch, so none is static.
    """

    def shape_of(_path: tuple[Any, ...], levels: int, values: Any) -> list[int | None]:
        return [None] * (levels + values.ndim)

    return _probed_dataset(loader, "collate", loader.batch_size, shape_of, fresh=fresh)


def _probed_dataset(
    loader: Loader, caller: str, batch_size: int, shape_of: Any, *, fresh: bool
) -> Any:
    """Returns a dataset with the structure and types of a first batch of `batch_size` rows."""
    # The rows beneath a take(fn) serve as well as its own, and call no function. The function may
    # leave out those that are bad, so the probe passes over them.
    beneath = loader._reading.lists and {
        "source": loader.source._with_order(None),
        "on_error": "skip",
        **NO_GROUPING,
    }
    probe = loader._copy(
        **(beneath or {}),
        batch_size=batch_size,
        shard=(0, 1),
        shuffle=False,
        window=None,
        interleave=None,
        drop_remainder=False,
        remainder=None,
    )
    with probe, warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)  # The dataset reports the rows that it reads.
        first = next(probe._begin(array_batch), None)
    if first is None:
        raise ValueError(f"{caller} needs a good row, to show what its function gives")

    def spec(path: tuple[Any, ...], value: Any) -> Any:
        if isinstance(value, dict):
            return {name: spec((*path, name), child) for name, child in value.items()}
        if isinstance(value, tuple):
            return tuple_like(value, [spec((*path, n), child) for n, child in enumerate(value)])
        levels = 0
        while isinstance(value, Ragged):
            value, levels = value.values, levels + 1
        shape, dtype = shape_of(path, levels, value), to_tensor(value).dtype
        return tf.RaggedTensorSpec(shape, dtype, levels) if levels else tf.TensorSpec(shape, dtype)

    signature, cast = spec((), first), functools.partial(_cast_to_spec, caller)

    def build(layout: Layout, outputs: Any) -> Any:
        tensors = map_tree(to_tensor, array_batch(layout, outputs))
        return tf.nest.map_structure(cast, signature, tensors)

    return _generator_dataset(loader, build, signature, fresh)


def _cast_to_spec(caller: str, spec: Any, tensor: Any) -> Any:
    """Casts to the spec's dtype, and raises where TensorFlow would change a value in silence."""
    if tensor.dtype == spec.dtype:
        return tensor
    values = (tensor.flat_values if isinstance(tensor, tf.RaggedTensor) else tensor).numpy()
    numeric = tf.string not in (tensor.dtype, spec.dtype)
    if numeric and cast_exactly(values, spec.dtype.as_numpy_dtype) is not None:
        return tf.cast(tensor, spec.dtype)
    raise TypeError(
        f"{caller}'s function gave {spec.dtype.name} for the first row and {tensor.dtype.name} for "
        "a later one, but a dataset has one type; return the same for all rows, as with float(x)"
    )


def _generator_dataset(loader: Loader, build: Build, signature: Any, fresh: bool) -> Any:
    reading, loader_id, built_at = loader._reading, loader._id, loader._upcoming()
    whole_only = loader.epochs is not None and not loader.source._reader.counted()

    def begin(_: Any) -> Begun:
        if fresh:
            start = Position(*_native.begin_pass(loader_id, built_at, reading.epochs))
            if whole_only:
                _native.expect_whole_pass(start)
        else:
            _native.note_fixed_pass(loader_id, start := built_at)
        return reading.begin(LoopProgress(start), stops_at_last_batch=True)

    def generate() -> Iterator[Any]:
        yield from LoopIterator(begin, build)

    return tf.data.Dataset.from_generator(generate, output_signature=signature)
