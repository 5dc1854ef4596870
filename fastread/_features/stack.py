"""Stack: several features as one array."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, replace
from typing import Any

from fastread._base.redaction import redacts_errors
from fastread._features.array import ArrayFeature
from fastread._features.context import Context
from fastread._features.feature import Feature
from fastread._plan import Node
from fastread._plan.leaf import Leaf


@dataclass(frozen=True, repr=False)
class Stack(Feature):
    """Features of one fixed shape and dtype, as one array `[batch, n, *shape]`.

    Args:
        features: A list of features that each have a `key=`, or a dict of them by key, in the
            order that the array has them. Each is an `Int64`, `Float`, `Bytes`, `Text`, `Raw`,
            `Category`, `Array` or `Stack`.

    >>> both = fr.Stack({"score": fr.Float(), "label": fr.Int64(dtype="float32")})
    >>> fr.tfrecords("train.tfrecord", both)[[2, 3]].tolist()
    [[1.0, 2.0], [1.5, 3.0]]
    """

    features: Any

    @redacts_errors
    def __post_init__(self) -> None:
        given = self.features
        if isinstance(given, Set | str | bytes) or not isinstance(given, Iterable):
            raise TypeError(f"Stack takes a list or a dict of features, not {given!r}")
        named = given.items() if isinstance(given, Mapping) else ((None, each) for each in given)
        self._set_field("features", tuple(_checked_member(*pair) for pair in named))
        if not self.features:
            raise ValueError("Stack needs at least one feature")
        for member in self.features:
            _expect_alike(self.features[0], member)

    @property
    def _dimensions(self) -> tuple[int, ...]:
        return (len(self.features), *self.features[0]._dimensions)

    def _leaves(self, context: Context) -> Leaf:
        context.expect_keys(self)
        return self._leaf(context, sequence=False)

    def _leaf(self, context: Context, *, sequence: bool, may_be_absent: bool = False) -> Leaf:
        """Returns the leaf that reads the members' keys as features, or as feature lists."""

        def column_of(member: ArrayFeature) -> Node:
            if not sequence:
                return member._leaves(context).columns[0]
            required = not may_be_absent and member.default != ()
            key = context.key_for(member, member.key)
            return member._leaf(key, sequence=True, required=required or None).columns[0]

        members = list(map(column_of, _innermost(self)))
        shape = self._dimensions
        column = {"kind": "stack", "members": members, "shape": shape, "sequence": sequence}
        return Leaf((column,), members[0]["dtype"], shape, (None,) * sequence, 1 + sequence)


def _checked_member(name: Any, member: Any) -> Any:
    if isinstance(member, Stack):
        return member
    if not isinstance(member, ArrayFeature):
        raise TypeError(f"a Stack cannot hold {member!r}; {_cure_for(member)}")
    if member.key is None:
        if not isinstance(name, str | bytes):
            raise ValueError(
                f"{member!r} in a Stack has no key; pass key=, or give Stack a dict by key"
            )
        member = replace(member, key=name)
    if not all(isinstance(dim, int) for dim in member._dimensions):
        raise ValueError(
            f"a Stack needs fixed shapes, but {member.key!r} has {member._dimensions}; give it a "
            "length, with pad= for shorter rows, or read it outside the Stack"
        )
    return member


def _cure_for(stranger: Any) -> str:
    cures = {
        "Sequence": "use Sequence(Stack(...))",
        "Image": "read images side by side in a dict, or a list of them with Image(frames=...)",
    }
    usual = "use features such as fr.Float(), fr.Int64() or fr.Category(...)"
    return cures.get(type(stranger).__name__, usual)


def _innermost(feature: Any) -> list[ArrayFeature]:
    """Returns the features that read keys, in the order of the array's elements."""
    if not isinstance(feature, Stack):
        return [feature]
    return [each for member in feature.features for each in _innermost(member)]


def _expect_alike(first: Any, other: Any) -> None:
    one, two = _innermost(first)[0], _innermost(other)[0]
    pairs = [
        ("shape", first._dimensions, other._dimensions),
        ("shape", one._dimensions, two._dimensions),
        ("dtype", one._dtype, two._dtype),
    ]
    for what, own, others in pairs:
        if own != others and None not in (own, others):
            raise ValueError(
                f"a Stack needs one {what}, but {one.key!r} has {own} and {two.key!r} has "
                f"{others}; give both the same {what}, or make a Stack for each"
            )
