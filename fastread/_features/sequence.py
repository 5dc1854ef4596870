"""Sequence: a feature list of a SequenceExample."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

from fastread._base.checks import as_bytes
from fastread._base.redaction import redacts_errors
from fastread._features.array import ArrayFeature
from fastread._features.context import Context
from fastread._features.feature import KeyedFeature
from fastread._features.image import Image
from fastread._features.stack import Stack
from fastread._features.tensor import Tensor
from fastread._features.text import Text
from fastread._features.tf_specs import is_tf_spec, tf_leaf
from fastread._features.value_lists import Bytes, Float, Int64
from fastread._plan.leaf import Leaf
from fastread._rows.record_kind import TABLE_ROW, TAR_SAMPLE


@dataclass(frozen=True, repr=False)
class Sequence(KeyedFeature):
    """A feature list of a SequenceExample, as `Ragged` over its steps. An absent one has none.

    `feature` says what each step holds. If its length varies, the batch is `Ragged` of `Ragged`.
    An `Image` gives every step of a clip, all framed and augmented alike, and also reads an
    Example's list of images. A `Tensor` reads an Example's list of encoded arrays.

    A `Sequence` of a `Sequence` reads lists of lists as TFDS stores them, under
    `KEY/ragged_flat_values` and `KEY/ragged_row_lengths_0`, to any depth. In a table, a
    `Sequence` reads the items of a list.

    The key is `key`, or else that of `feature`, or else the dict key. A key that no record has is
    an error, unless `default=()` is given.

    >>> clicks = fr.Sequence(fr.Int64(shape=(None,)), default=())
    >>> fr.tfrecords("train.tfrecord", {"clicks": clicks})[[0, 1]]["clicks"].to_list()
    [[], []]
    """

    feature: Any
    _: KW_ONLY
    default: Any = None

    @redacts_errors
    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_empty_default()
        if isinstance(self.feature, Stack) and self.key is not None:
            raise ValueError("a Stack's members have their own keys; leave out Sequence's key=")
        if isinstance(self.feature, Image) and self.feature.frames:
            raise ValueError("a Sequence gives every step; leave out either it or frames=")
        if isinstance(self.feature, Tensor):
            self.feature._expect_encoding("a Sequence of a Tensor")
            if self.feature.steps:
                raise ValueError("a Sequence gives every step; leave out either it or steps=")
        if isinstance(self.feature, Image) and self.feature.device != "cpu":
            raise ValueError(
                f"device={self.feature.device!r} cannot do a Sequence; use device='cpu'"
            )

    def _is_random(self) -> bool:
        return isinstance(self.feature, Image | Sequence) and self.feature._is_random()

    def _expect_feature_lists(self, context: Context) -> None:
        context.expect_keys(self)
        is_clip = context.record_kind is TAR_SAMPLE and isinstance(self.feature, Image)
        if not (context.record_kind.has_feature_lists or is_clip):
            raise TypeError(
                f"{self!r} needs a SequenceExample, not {context.record_kind.description}; for a "
                "varying length, use shape=(None,)"
            )

    def _leaves(self, context: Context) -> Leaf:
        self._expect_feature_lists(context)
        step = self.feature
        if isinstance(step, Sequence):
            return self._nested_leaf(context)
        if isinstance(step, Tensor):
            key = context.key_for(self, self.key, step.key)
            return step._leaf(key, sequence=True, required=self.default is None)
        if is_tf_spec(step):
            key = context.key_for(self, self.key, getattr(step, "value_key", None))
            return tf_leaf(step, key, sequence=True)
        if isinstance(step, Image):
            key = context.key_for(self, self.key, step.key)
            leaf = step._leaf(context, key, sequence=True, required=self.default is None)
            return replace(leaf, levels=(None,), outputs=2)
        if isinstance(step, Stack):
            return step._leaf(context, sequence=True, may_be_absent=self.default is not None)
        if not isinstance(step, ArrayFeature):
            raise TypeError(
                f"{self!r} cannot be read; a Sequence takes Int64, Float, Bytes or Raw, or a "
                "Text, Category, Array, Tensor, Stack, Image or Sequence"
            )
        # An absent key would give rows with no steps, so a wrong key would go unnoticed.
        required = self.default is None and step.default != ()
        key = context.key_for(self, self.key, step.key)
        return step._leaf(key, sequence=True, required=required or None)

    def _nested_leaf(self, context: Context) -> Leaf:
        keys, step = [], self
        while isinstance(step, Sequence):
            keys.append(step.key)
            step = step.feature
        key = as_bytes(context.key_for(self, *keys, getattr(step, "key", None)))
        if context.record_kind is TABLE_ROW:
            return self._lists_of_table(step, key, context, nesting=len(keys) - 1)
        flat, required = b"/ragged_flat_values", self.default is None
        if isinstance(step, Tensor):
            leaf = step._leaf(key, sequence=True, required=required, suffix=flat)
            key = step._data_key(key)
        elif isinstance(step, Image):
            leaf = Sequence(step, key=key + flat, default=self.default)._leaves(context)
        elif _is_plain_list(step):
            items = replace(step, shape=(None, *step.shape), key=key + flat, default=self.default)
            leaf = items._leaves(context)
        else:
            raise TypeError(
                f"{self!r} cannot be read; nested Sequences take a Tensor or an Image, or an "
                "Int64, Float, Bytes or Text of a fixed shape, with no default, pad or truncate"
            )
        depths = reversed(range(len(keys) - 1))
        row_lengths = [key + b"/ragged_row_lengths_%d" % depth for depth in depths]
        return replace(
            leaf,
            columns=({**leaf.columns[0], "row_lengths": row_lengths},),
            levels=(*leaf.levels, *(None for _ in row_lengths)),
            outputs=leaf.outputs + len(row_lengths),
        )

    def _lists_of_table(self, step: Any, key: bytes, context: Context, nesting: int) -> Leaf:
        if not isinstance(step, ArrayFeature):
            raise TypeError(
                f"{self!r} cannot read a table; there, nested Sequences take an Int64, Float, "
                "Bytes, Raw, Category or Array"
            )
        leaf = Sequence(step, key=key, default=self.default)._leaves(context)
        columns = ({**leaf.columns[0], "nesting": nesting},)
        levels = leaf.levels + (None,) * nesting
        return replace(leaf, columns=columns, levels=levels, outputs=leaf.outputs + nesting)


def _is_plain_list(feature: Any) -> bool:
    return (
        isinstance(feature, Int64 | Float | Bytes | Text)
        and None not in feature._dimensions
        and (feature.default, feature.pad, feature.truncate) == (None, None, False)
    )


def image_of(feature: Any) -> Image | None:
    """Returns the feature if it is an Image, or the Image that it is a Sequence of."""
    while isinstance(feature, Sequence):
        feature = feature.feature
    return feature if isinstance(feature, Image) else None
