"""A dataset for the loaders that need Python: those with a map, or with GPU images."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastread import _native
from fastread._base.numbers import cast_exactly
from fastread._base.ragged import Ragged
from fastread._layout.nests import map_tree, tuple_like
from fastread._loading.loader import Loader
from fastread._plan.position import Position
from fastread._stages.loop_progress import LoopProgress
from fastread.tf._batches import to_tensor
from fastread.tf._library import tf


def flat_outputs(loader: Loader, dtypes: list[Any], *, fresh: bool) -> Any:
    """Returns a dataset of the engine's outputs, with GPU images copied back to the host."""
    if loader._decoders is not None:
        loader._decoders.check()
    signature = tuple(tf.TensorSpec(None, dtype) for dtype in dtypes)
    return _generator_dataset(
        loader, lambda outputs: tuple(map(np.asarray, outputs)), signature, fresh
    )


def mapped_batches(loader: Loader, rows: int | None, *, fresh: bool) -> Any:
    """Returns a dataset of a map's batches. One row is mapped now, to learn types and shapes."""
    probe = loader._copy(
        batch_size=1,
        shard=(0, 1),
        shuffle=False,
        window=None,
        interleave=None,
        drop_remainder=False,
        remainder=None,
    )
    with probe:
        first = next(iter(probe), None)
    if first is None:
        raise ValueError("a source with a map needs a good row, to show what its function gives")

    def spec(path: tuple[Any, ...], value: Any) -> Any:
        if isinstance(value, dict):
            return {name: spec((*path, name), child) for name, child in value.items()}
        if isinstance(value, tuple):
            return tuple_like(value, [spec((*path, n), child) for n, child in enumerate(value)])
        levels = 0
        while isinstance(value, Ragged):
            value, levels = value.values, levels + 1
        cell = list(value.shape[1:])
        if cell and path in loader._layout.padded_after_map:
            cell[0] = None
        shape, dtype = [rows, *[None] * levels, *cell], to_tensor(value).dtype
        return tf.RaggedTensorSpec(shape, dtype, levels) if levels else tf.TensorSpec(shape, dtype)

    signature = spec((), first)

    def build(batch: Any) -> Any:
        return tf.nest.map_structure(_cast_to_spec, signature, map_tree(to_tensor, batch))

    return _generator_dataset(loader, build, signature, fresh)


def _cast_to_spec(spec: Any, tensor: Any) -> Any:
    """Casts to the spec's dtype, and raises where TensorFlow would change a value in silence."""
    if tensor.dtype == spec.dtype:
        return tensor
    values = (tensor.flat_values if isinstance(tensor, tf.RaggedTensor) else tensor).numpy()
    numeric = tf.string not in (tensor.dtype, spec.dtype)
    if numeric and cast_exactly(values, spec.dtype.as_numpy_dtype) is not None:
        return tf.cast(tensor, spec.dtype)
    raise TypeError(
        f"map's function gave {spec.dtype.name} for the first row and {tensor.dtype.name} for a "
        "later one, but a dataset has one type; return the same for all rows, as with float(x)"
    )


def _generator_dataset(loader: Loader, build: Any, signature: Any, fresh: bool) -> Any:
    built_at = loader._upcoming()
    whole_only = loader.epochs is not None and not loader.source._reader.counted()

    def begin(_: Any) -> tuple[_native.Loop, LoopProgress]:
        if fresh:
            start = Position(*_native.begin_pass(loader._id, built_at, loader.epochs))
            if whole_only:
                _native.expect_whole_pass(start)
        else:
            _native.note_fixed_pass(loader._id, start := built_at)
        return loader._loop_at(start, stops_at_last_batch=True), LoopProgress(start)

    def generate() -> Iterator[Any]:
        yield from loader._iterator(begin, build)

    return tf.data.Dataset.from_generator(generate, output_signature=signature)
