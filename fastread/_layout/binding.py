"""Binding a nest of features to the rows that they read."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from fastread._base.lazy import lazy
from fastread._features.context import Context
from fastread._features.feature import Feature
from fastread._features.image import Image
from fastread._features.table import Table
from fastread._features.tf_specs import is_tf_spec, tf_spec_leaf
from fastread._layout.file_columns import keys_of, named_columns, set_read_by
from fastread._layout.nests import flattened, tuple_like
from fastread._layout.stored_types import with_stored_types
from fastread._pickles import Pickled
from fastread._plan.leaf import Leaf
from fastread._rows.file_sets import FileSet
from fastread._rows.files_with_table import FilesWithTable, with_file_sets
from fastread._rows.row_set import RowSet
from fastread._rows.table_rows import TableRows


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

    def set_read(self, variant: int) -> FileSet:
        """Returns one of the row set's file sets, or its table if the feature reads a column."""
        files = self.row_set.file_sets[variant]
        return set_read_by(self.features[variant], dict_key_of(self.names_in(variant)), files)

    def names_in(self, variant: int) -> tuple[Any, ...]:
        """Returns `names` for one of the row set's file sets."""
        return self.later_variants[variant - 1][1] if variant else self.names

    def __getstate__(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(self)}


def row_sets_of(tree: Any) -> list[RowSet]:
    """Returns the row sets that a tree reads, in the order of the plan's sources."""
    return list(dict.fromkeys(bound.row_set for bound in flattened(tree)))


def dict_key_of(names: tuple[Any, ...]) -> str | None:
    """Returns `Context.dict_key` for a feature that was given under these dict keys."""
    return "/".join(names) if names and all(isinstance(name, str) for name in names) else None


def keyed_features(node: Any, names: tuple[Any, ...] = ()) -> Iterator[tuple[Any, str | None]]:
    """Yields each feature of a nest that is not yet bound, with its `Context.dict_key`."""
    if isinstance(node, Mapping):
        for name, child in node.items():
            yield from keyed_features(child, (*names, name))
    elif isinstance(node, tuple | list) and not is_tf_spec(node):
        for child in node:
            yield from keyed_features(child, names)
    else:
        yield node, dict_key_of(names)


def keys_in(features: Any) -> list[str]:
    """Returns the keys that a nest of features would read in a table."""
    return [key for pair in keyed_features(features) for key in keys_of(*pair)]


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
    columns: Mapping[str, Any] | None = None
    """For each column, the `Table` or the feature to add if no other feature names it."""
    labels: Table | None = field(default=None, kw_only=True)

    def bind(self, features: Any) -> Any:
        binder = self.for_features(features)
        features = _with_added(features, self.columns) if self.columns else features
        return binder._bind(features if self.labels is None else (features, self.labels), ())

    def for_features(self, features: Any) -> "FeatureBinder":
        """Returns a binder in whose rows the features can read any `Table` that they name."""
        if not self.columns:
            return self
        tables = {n: each for n, each in self.columns.items() if isinstance(each, Table)}
        named = {name: tables[name].values for name in named_columns(tables, keys_in(features))}

        def with_named(files: FileSet) -> FileSet:
            if isinstance(files, FilesWithTable):
                return FilesWithTable(files, files.table.with_columns(named))
            return FilesWithTable(files, TableRows.of(named, embedded=True))

        return replace(self, row_set=with_file_sets(self.row_set, with_named)) if named else self

    def _bind(self, node: Any, names: tuple[Any, ...]) -> Any:
        if isinstance(node, Feature | Table) or is_tf_spec(node):
            files = set_read_by(node, dict_key_of(names), self.row_set.file_sets[0])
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


def _with_added(features: Any, columns: Mapping[str, Any]) -> Any:
    """Returns the features, with an entry for each column that none of them names."""
    named = set(named_columns(columns, keys_in(features)))
    added = {name: each for name, each in columns.items() if name not in named}
    if not added:
        return features
    if not isinstance(features, Mapping):
        raise TypeError(
            f"columns that no feature names, such as {next(iter(added))!r}, are added to a dict "
            "of features; pass {'image': fr.Image(...)}, or leave them out"
        )
    if both := [name for name in added if name in features]:
        raise ValueError(f"{both[0]!r} is both a feature and a column; rename one")
    return {**features, **added}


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
