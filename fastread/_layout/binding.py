"""Binding a nest of features to the rows that they read."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from fastread._base.lazy import lazy
from fastread._features.context import Context
from fastread._features.feature import Feature
from fastread._features.image import Image
from fastread._features.table import Table
from fastread._features.tf_specs import is_tf_spec, tf_spec_leaf
from fastread._layout.nests import tuple_like
from fastread._layout.stored_types import with_stored_types
from fastread._pickles import Pickled
from fastread._plan.leaf import Leaf
from fastread._rows.row_set import RowSet


@dataclass(frozen=True, eq=False)
class BoundFeature(Pickled, kind="bound_feature"):
    """A feature, with the rows that it reads."""

    feature: Any
    """A `Feature`, a `Table` or one of `tf.io`'s specs."""
    names: tuple[Any, ...]
    """The dict keys under which the feature was given. `select` may since have moved it."""
    row_set: RowSet
    later_variants: tuple[tuple[Any, tuple[Any, ...]], ...] = ()
    """After a concat, the feature and names for each of the row set's file sets but the first."""

    @property
    def variants(self) -> tuple[tuple[Any, tuple[Any, ...]], ...]:
        """The feature and names for each of the row set's file sets."""
        return ((self.feature, self.names), *self.later_variants)

    @lazy
    def features(self) -> tuple[Any, ...]:
        """The feature for each of the row set's file sets."""
        return tuple(feature for feature, _ in self.variants)

    @lazy
    def distinct_features(self) -> tuple[Any, ...]:
        """`features` without repeats, of which a concat of many sources is full."""
        # Not every kind of feature can be hashed.
        return tuple({f if isinstance(f, Image) else id(f): f for f in self.features}.values())

    def __getstate__(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(self)}


def dict_key_of(names: tuple[Any, ...]) -> str | None:
    """Returns `Context.dict_key` for a feature that was given under these dict keys."""
    return "/".join(names) if names and all(isinstance(name, str) for name in names) else None


def leaves_of(feature: Any, context: Context) -> Leaf | dict[str, Leaf]:
    """Returns the leaves of anything that a `BoundFeature` can hold."""
    if isinstance(feature, Feature | Table):
        return feature._leaves(context)
    return tf_spec_leaf(feature, context)


class Binder(Pickled):
    """What a source keeps, so that `with_features` can bind other features to its rows later."""

    def bind(self, features: Any) -> Any:
        """Returns the nest with a `BoundFeature` in place of each feature."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class FeatureBinder(Binder, kind="feature_binder"):
    """Binds features to one row set, and adds the columns or labels that came with the rows."""

    row_set: RowSet
    columns: Mapping[str, Table] | None = None
    labels: Table | None = field(default=None, kw_only=True)

    def bind(self, features: Any) -> Any:
        if self.columns is not None:
            if not isinstance(features, Mapping):
                raise TypeError(
                    "columns are added to a dict of features; pass {'image': fr.Image(...)}"
                )
            if both := [name for name in self.columns if name in features]:
                raise ValueError(f"{both[0]!r} is both a feature and a column; rename one")
            features = {**features, **self.columns}
        return self._bind(features if self.labels is None else (features, self.labels), ())

    def _bind(self, node: Any, names: tuple[Any, ...]) -> Any:
        if isinstance(node, Feature | Table) or is_tf_spec(node):
            files = self.row_set.file_sets[0]
            context = Context(files.record_kind, dict_key_of(names))
            return BoundFeature(with_stored_types(node, context, files), names, self.row_set)
        if isinstance(node, Mapping):
            return {name: self._bind(child, (*names, name)) for name, child in node.items()}
        if isinstance(node, tuple | list):
            return tuple_like(node, [self._bind(child, names) for child in node])
        hint = f"; call it, as in fr.{node.__name__}()" if isinstance(node, type) else ""
        raise TypeError(
            f"expected a feature such as fr.Int64(), or a dict or tuple of them, not {node!r}{hint}"
        )


def rebind(binders: Any, features: Any) -> Any:
    """Binds features with one binder, or with the nest of binders that a zip has."""
    if isinstance(binders, Binder):
        return binders.bind(features)
    if isinstance(binders, Mapping):
        if isinstance(features, Mapping) and features.keys() == binders.keys():
            return {name: rebind(binders[name], features[name]) for name in features}
        raise TypeError(f"this zip needs a dict with features for each of {list(binders)}")
    if isinstance(features, tuple | list) and len(features) == len(binders):
        return tuple_like(features, [rebind(*pair) for pair in zip(binders, features, strict=True)])
    raise TypeError(f"this zip needs a tuple with features for each of its {len(binders)} sources")
