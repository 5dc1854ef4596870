"""Sequence: a feature list of a SequenceExample."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

from fastread._base.redaction import redacts_errors
from fastread._features.array import ArrayFeature
from fastread._features.context import Context
from fastread._features.feature import KeyedFeature
from fastread._features.image import Image
from fastread._features.stack import Stack
from fastread._features.tf_specs import is_tf_spec, tf_leaf
from fastread._plan.leaf import Leaf


@dataclass(frozen=True, repr=False)
class Sequence(KeyedFeature):
    """A feature list of a SequenceExample, as `Ragged` over its steps. An absent one has none.

    `feature` says what each step holds. If its length varies, the batch is `Ragged` of `Ragged`.
    An `Image` gives every step of a clip, all framed and augmented alike, and also reads an
    Example's list of images.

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
        if isinstance(self.feature, Image) and self.feature.device != "cpu":
            raise ValueError(
                f"device={self.feature.device!r} cannot do a Sequence; use device='cpu'"
            )

    def _is_random(self) -> bool:
        return isinstance(self.feature, Image) and self.feature._is_random()

    def _expect_feature_lists(self, context: Context) -> None:
        context.expect_keys(self)
        if not context.record_kind.has_feature_lists:
            raise TypeError(
                f"{self!r} needs a SequenceExample, not {context.record_kind.description}; for a "
                "varying length, use shape=(None,)"
            )

    def _leaves(self, context: Context) -> Leaf:
        self._expect_feature_lists(context)
        step = self.feature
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
                "Category, Array, Stack or Image"
            )
        # An absent key would give rows with no steps, so a wrong key would go unnoticed.
        required = self.default is None and step.default != ()
        key = context.key_for(self, self.key, step.key)
        return step._leaf(key, sequence=True, required=required or None)


def image_of(feature: Any) -> Image | None:
    """Returns the feature if it is an Image, or the Image that it is a Sequence of."""
    inner = feature.feature if isinstance(feature, Sequence) else feature
    return inner if isinstance(inner, Image) else None
