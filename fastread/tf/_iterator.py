"""tf.data's iterator, with less Python for each batch of an eager loop.

TensorFlow's own goes through the element's spec anew for each batch. That takes longer than the
engine needs to make a batch of small rows.
"""

from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

from fastread.tf._library import tf

# isort: split
from tensorflow.python.data.ops.iterator_ops import OwnedIterator
from tensorflow.python.data.util import structure
from tensorflow.python.ops.ragged.row_partition import RowPartition, _row_partition_factory_key

# Makes a part of an element from all the element's flat tensors.
_Builder = Callable[[Sequence[Any]], Any]


class EagerIterator(OwnedIterator):  # type: ignore[misc]
    """Gives the elements that TensorFlow's iterator gives, and is that iterator in a graph."""

    def __init__(self, dataset: Any) -> None:
        with tf.device(dataset._variant_tensor.device):
            super().__init__(dataset)
        self._build = _builder(self.element_spec, 0)
        self._get_next = partial(
            tf.raw_ops.IteratorGetNext,
            iterator=self._iterator_resource,
            output_types=[dtype.as_datatype_enum for dtype in self._flat_output_types],
            # Unknown shapes are the quickest to pass, and eager tensors know their own.
            output_shapes=[None] * len(self._flat_output_types),
        )

    def _next_internal(self) -> Any:
        if tf.executing_eagerly() and tf.config.experimental.get_synchronous_execution():
            return self._build(self._get_next())
        return super()._next_internal()


def without_autotuning(dataset: Any) -> Any:
    """Returns the dataset with a fixed prefetch, in place of the tuned one that tf.data adds.

    The engine prefetches already. Tuning would measure every tensor and string at each stage, and
    grow a second queue of batches. Checkpoints name each stage, so the prefetch has to stay.
    """
    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.prefetch(2).with_options(options)


def _builder(spec: Any, first: int) -> _Builder:
    """Returns the builder of a spec or a nest of them, whose flat tensors start at `first`."""
    if isinstance(spec, tf.TensorSpec):
        return itemgetter(first)
    if type(spec) is dict:
        names = sorted(spec)  # The order of the flat tensors.
        by_name = dict(zip(names, _builders([spec[name] for name in names], first), strict=True))
        members = [(name, by_name[name]) for name in spec]
        return lambda tensors: {name: build(tensors) for name, build in members}
    if type(spec) is tuple:
        items = _builders(spec, first)
        return lambda tensors: tuple([build(tensors) for build in items])
    if _is_plainly_ragged(spec):
        return _ragged_builder(spec, first)
    own = slice(first, first + _tensor_count(spec))
    return lambda tensors: structure.from_compatible_tensor_list(spec, tensors[own])


def _builders(specs: Sequence[Any], first: int) -> list[_Builder]:
    builders = []
    for spec in specs:
        builders.append(_builder(spec, first))
        first += _tensor_count(spec)
    return builders


def _tensor_count(spec: Any) -> int:
    return len(structure.get_flat_tensor_specs(spec))


def _is_plainly_ragged(spec: Any) -> bool:
    """Says whether the spec is of a ragged tensor with no partition of uniform length."""
    if not isinstance(spec, tf.RaggedTensorSpec) or spec.shape.rank is None:
        return False
    return set(spec.shape[1 : 1 + spec.ragged_rank]) == {None}


def _ragged_builder(spec: Any, position: int) -> _Builder:
    decode = partial(
        tf.raw_ops.RaggedTensorFromVariant,
        input_ragged_rank=-1,
        output_ragged_rank=spec.ragged_rank,
        Tvalues=spec.dtype.as_datatype_enum,
        Tsplits=spec.row_splits_dtype.as_datatype_enum,
    )

    def build(tensors: Sequence[Any]) -> Any:
        levels, values = decode(encoded_ragged=tensors[position])
        for splits in reversed(levels):
            # The public factories would check and convert what needs neither, at twice the cost.
            partition = RowPartition(splits, internal=_row_partition_factory_key)
            values = tf.RaggedTensor(values, partition, internal=True)
        return values

    return build
