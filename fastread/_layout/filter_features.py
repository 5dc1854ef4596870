"""Binding the `features` of `Source.filter`: features to read, and names of existing entries."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from fastread._layout.binding import Binder, FeatureBinder, rebind, row_sets_of
from fastread._layout.concat import ConcatBinder
from fastread._layout.nests import MappedTree, flattened, map_tree, tuple_like
from fastread._rows.row_set import RowSet


def bind_for_filter(features: Any, binders: Any, tree: Any, entry: Callable[[Any], Any]) -> Any:
    """Returns a tree of the structure of `features`, with no labels or columns added.

    `binders` and `tree` are the source's. `entry(name)` returns the tree of one of its entries.
    """
    features = _with_tuples(features)
    unnamed = map_tree(lambda leaf: () if _is_name(leaf) else leaf, features)
    bound = _bind(_binders_beneath_maps(tree) if binders is None else binders, unnamed)
    return _grafted(features, bound, entry)


def _grafted(asked: Any, found: Any, entry: Callable[[Any], Any]) -> Any:
    """Returns `found`, with an entry's tree wherever `asked` has a name."""
    if isinstance(asked, Mapping):
        return {key: _grafted(asked[key], found[key], entry) for key in asked}
    if isinstance(asked, tuple):
        pairs = zip(asked, found, strict=True)
        return tuple_like(asked, [_grafted(*pair, entry) for pair in pairs])
    return entry(asked) if _is_name(asked) else found


def _is_name(leaf: Any) -> bool:
    return isinstance(leaf, str | int)


def _with_tuples(nest: Any) -> Any:
    """Returns the nest with its lists as tuples, and `()` for `None`."""
    if isinstance(nest, Mapping):
        return {key: _with_tuples(child) for key, child in nest.items()}
    if isinstance(nest, tuple | list):
        return tuple_like(nest, [_with_tuples(child) for child in nest])
    return () if nest is None else nest


def _bind(binders: Any, features: Any) -> Any:
    return rebind(_narrowed(binders, features), features)


class _NoRows(Binder):
    """For a part of the features that holds no feature."""

    def bind(self, features: Any) -> Any:
        return features


@dataclass(frozen=True, eq=False)
class _EveryFileSet(Binder):
    """Binds the same features to each file set of a row set."""

    row_set: RowSet

    def bind(self, features: Any) -> Any:
        later = len(self.row_set.file_sets) - 1
        tree = FeatureBinder(self.row_set).bind(features)
        return map_tree(lambda bound: replace(bound, later_variants=bound.variants * later), tree)


def _narrowed(binders: Any, features: Any) -> Any:
    """Returns binders that add no labels or columns, and let a zip's sources be left out."""
    if not flattened(features):
        return _NoRows()
    if isinstance(binders, FeatureBinder):
        return FeatureBinder(binders.for_features(features).row_set)
    if isinstance(binders, ConcatBinder):
        return replace(binders, members=tuple(_narrowed(m, features) for m in binders.members))
    if isinstance(binders, Mapping):
        if isinstance(features, Mapping) and all(
            key in binders or not flattened(child) for key, child in features.items()
        ):
            return {key: _narrowed(binders.get(key), child) for key, child in features.items()}
        raise TypeError(
            f"filter must know which of this zip's sources {list(binders)} a feature reads; pass "
            f"a dict, as in {{{next(iter(binders))!r}: features}}"
        )
    if isinstance(binders, tuple):
        if isinstance(features, tuple) and len(features) == len(binders):
            return tuple(map(_narrowed, binders, features))
        raise TypeError(
            f"filter must know which of this zip's {len(binders)} sources a feature reads; pass a "
            "tuple with an entry for each, and None for those that are not needed"
        )
    return binders


def _binders_beneath_maps(tree: Any) -> Any:
    """Returns binders for a source with a map, which keeps none."""
    if isinstance(tree, MappedTree):
        return _binders_beneath_maps(tree.tree)
    row_sets = row_sets_of(tree)
    if len(row_sets) < 2:
        return _EveryFileSet(row_sets[0]) if row_sets else _NoRows()
    if isinstance(tree, Mapping):
        return {key: _binders_beneath_maps(child) for key, child in tree.items()}
    return tuple(map(_binders_beneath_maps, tree))
